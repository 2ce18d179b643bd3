/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "rules/limits.h"
#include "rules/mistakes.h"

int mistakes_add(Mistakes *mistakes, bool grave, const char *file, unsigned line, const char *format, ...) {
        char text[1024];
        va_list arguments;

        mistakes->grave |= grave;
        mistakes->n++;
        if (mistakes->n == MISTAKES_MAX + 1)
                return strings_addf(&mistakes->messages, "%s: further mistakes are not shown", file);
        if (mistakes->n > MISTAKES_MAX)
                return 0;

        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        if (line == 0)
                return strings_addf(&mistakes->messages, "%s: %s", file, text);
        return strings_addf(&mistakes->messages, "%s:%u: %s", file, line, text);
}

int mistakes_add_unreadable(Mistakes *mistakes, const char *path, int error) {
        if (is_shortage(error))
                return error;
        return mistakes_add(mistakes, true, path, 0, "cannot be read: %s", strerror(-error));
}

void mistakes_done(Mistakes *mistakes) {
        strings_done(&mistakes->messages);
        *mistakes = (Mistakes){};
}
