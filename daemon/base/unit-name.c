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
