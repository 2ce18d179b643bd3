/* SPDX-License-Identifier: MIT */
/* Runs a fuzz target over a folder of inputs, without libFuzzer. */

#include "fuzz.h"

int main(int argc, char *argv[]) {
        _cleanup_(root_done) Root corpus = ROOT_CLOSED;
        _cleanup_(strings_done) Strings names = {};

        require(argc == 2 && root_open(&corpus, argv[1]) >= 0 && root_list(&corpus, &names, ".") >= 0 && names.n > 0);
        FOREACH(name, names) {
                _cleanup_close_ int fd = root_open_file(&corpus, "%s", *name);
                _cleanup_free_ char *data = NULL;
                size_t size;

                require(read_all(fd, MIB, &data, &size) >= 0);
                LLVMFuzzerTestOneInput((const uint8_t *) data, size);
        }
        return 0;
}
