/* SPDX-License-Identifier: MIT */
#include <glob.h>

#include "base/text.h"
#include "kernel/backend.h"

static int add_path(Strings *paths, const char *path) {
        path += strspn(path, "/");
        return strings_add(paths, *path ? path : ".");
}

static int stop_at_shortage(const char *path, int error) {
        return is_shortage(-error);
}

int kernel_expand_path(const Kernel *kernel, const char *pattern, Strings *ret) {
        _cleanup_(globfree) glob_t matches = {};
        char full[2 * PATH_MAX];
        int r;

        if (!is_glob(pattern))
                return add_path(ret, pattern);
        r = glob(FORMAT(full, "%s%s", kernel->root, pattern), 0, stop_at_shortage, &matches);
        if (r == GLOB_NOMATCH)
                return add_path(ret, pattern);
        if (r != 0)
                return is_shortage(-errno) ? -errno : -ENOMEM;

        for (size_t i = 0; i < matches.gl_pathc; i++) {
                r = add_path(ret, startswith(matches.gl_pathv[i], kernel->root) ?: matches.gl_pathv[i]);
                if (r < 0)
                        return r;
        }
        return 0;
}

int kernel_locate_path(const Kernel *kernel, const char *path, PathLocation *ret) {
        assert(path[0] != '/');
        return kernel->backend->locate_path(kernel, path, ret);
}
