/* SPDX-License-Identifier: MIT */
#include "base/unit-name.h"
#include "base/text.h"

bool unit_name_valid(const char *unit) {
        if (strlen(unit) > NAME_MAX - strlen(".d") || unit[0] == '.' || !strchr(unit, '.'))
                return false;
        for (const char *p = unit; *p; p++)
                if (!isalnum((unsigned char) *p) && !strchr(":-_.\\@", *p))
                        return false;
        return true;
}

bool unit_is_template(const char *unit) {
        const char *at = strchr(unit, '@');

        return at && at + 1 == strrchr(unit, '.');
}

bool unit_instance(const char *unit, char ret[static NAME_MAX + 1]) {
        const char *at = strchr(unit, '@'), *dot = strrchr(unit, '.');

        if (!at || !dot || dot <= at + 1)
                return false;
        text_format(ret, NAME_MAX + 1, "%.*s", (int) (dot - at - 1), at + 1);
        return true;
}

bool unit_template(const char *unit, char ret[static NAME_MAX + 1]) {
        if (!unit_instance(unit, ret))
                return false;
        text_format(ret, NAME_MAX + 1, "%.*s@%s", (int) strcspn(unit, "@"), unit, strrchr(unit, '.'));
        return true;
}

char *unit_instantiate(const char *unit, const char *instance, char ret[static NAME_MAX + 1]) {
        return text_format(ret, NAME_MAX + 1, "%.*s@%s%s", (int) strcspn(unit, "@"), unit, instance,
                           strrchr(unit, '.'));
}

char *unit_prefix(const char *unit, char ret[static NAME_MAX + 1]) {
        const char *end = strchr(unit, '@') ?: strrchr(unit, '.') ?: strchr(unit, '\0');

        return text_format(ret, NAME_MAX + 1, "%.*s", (int) (end - unit), unit);
}

char *unit_default_slice(const char *unit, char ret[static NAME_MAX + 1]) {
        const char *dash = strrchr(unit, '-');

        if (endswith(unit, ".slice"))
                return dash && dash > unit ? text_format(ret, NAME_MAX + 1, "%.*s.slice", (int) (dash - unit), unit)
                                           : text_format(ret, NAME_MAX + 1, "-.slice");

        text_format(ret, NAME_MAX + 1, "system%s", strchr(unit, '@') ? "-" : "");
        for (const char *p = unit; strchr(p, '@') && *p != '@'; p++)
                text_append(ret, NAME_MAX + 1, strchr("-\\", *p) ? "\\x%02x" : "%c", *p);
        text_append(ret, NAME_MAX + 1, ".slice");
        return ret;
}
