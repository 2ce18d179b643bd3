/* SPDX-License-Identifier: MIT */
#include "rules/ban.h"

Reason ban_warn_of_absent_cpus(Set banned, Set absent) {
        Reason warning = {};

        if (set_empty(absent))
                return warning;
        reason_set(&warning, "absent-cpus", "the ban names CPU%s %.100s, which this host does not have",
                   plural(set_count(absent)), SET_LIST(absent));
        if (set_empty(banned))
                APPEND(warning.text, "; it bans no CPU here");
        else
                APPEND(warning.text, "; here it bans CPU%s %.100s", plural(set_count(banned)), SET_LIST(banned));
        return warning;
}
