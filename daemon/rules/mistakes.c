/* SPDX-License-Identifier: MIT */
#include <stdarg.h>

#include "base/text.h"
#include "rules/limits.h"
#include "rules/mistakes.h"

static int add_message(Mistakes *mistakes, const char *file, unsigned line, const char *key, const char *problem) {
        MistakeDetail *detail = vector_push(&mistakes->details);

        if (!detail || replace_string(&detail->file, file) < 0 || replace_string(&detail->key, key) < 0 ||
            replace_string(&detail->problem, problem) < 0)
                return -ENOMEM;
        detail->line = line;
        if (line == 0)
                return strings_addf(&mistakes->messages, "%s: %s", file, problem);
        return strings_addf(&mistakes->messages, "%s:%u: %s", file, line, problem);
}

int mistakes_add_for_key(Mistakes *mistakes, bool grave, const char *file, unsigned line, const char *key,
                         const char *format, ...) {
        char problem[1024];
        va_list arguments;

        mistakes->grave |= grave;
        mistakes->n++;
        if (mistakes->n == MISTAKES_MAX + 1)
                return add_message(mistakes, file, 0, NULL, "further mistakes are not shown");
        if (mistakes->n > MISTAKES_MAX)
                return 0;

        va_start(arguments, format);
        vsnprintf(problem, sizeof(problem), format, arguments);
        va_end(arguments);
        return add_message(mistakes, file, line, key, problem);
}

int mistakes_add_unreadable(Mistakes *mistakes, const char *path, int error) {
        if (is_shortage(error))
                return error;
        return mistakes_add(mistakes, true, path, 0, "cannot be read: %s", strerror(-error));
}

void mistakes_done(Mistakes *mistakes) {
        FOREACH(detail, mistakes->details) {
                free(detail->file);
                free(detail->key);
                free(detail->problem);
        }
        vector_done(&mistakes->details);
        strings_done(&mistakes->messages);
        *mistakes = (Mistakes){};
}
