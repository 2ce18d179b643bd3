/* SPDX-License-Identifier: MIT */
/* Runs a fuzz target over a folder of inputs, without libFuzzer. */

#include "fuzz.h"

int main(int argc, char *argv[]) {
        _cleanup_(kernel_unrefp) Kernel *corpus = NULL;
        _cleanup_(strings_done) Strings names = {};

        require(argc == 2 && kernel_open(argv[1], &corpus) >= 0 && kernel_list(corpus, &names, ".") >= 0 &&
                names.n > 0);
        FOREACH(name, names) {
                _cleanup_close_ int fd = kernel_open_file(corpus, "%s", *name);
                _cleanup_free_ char *data = NULL;
                size_t size;

                require(read_all(fd, MIB, &data, &size) >= 0);
                LLVMFuzzerTestOneInput((const uint8_t *) data, size);
        }
        return 0;
}
