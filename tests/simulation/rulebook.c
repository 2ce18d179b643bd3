/* SPDX-License-Identifier: MIT */
#include "rulebook.h"
#include "rules/rules.h"

void wish_list_keys(const Wish *wish, const char *prefix, Strings *ret) {
        const char *const keys[] = {
                (const char *[]){ "near=eth0", "near=eth1", [NEAR_BOND] = "near=bond0" }[wish->near],
                wish->only_io_threads ? "threads=io" : NULL,
                wish->forces_cpuset   ? "force=pinned,cpuset"
                : wish->forces_pinned ? "force=pinned"
                                      : NULL,
                wish->spreads ? "spread=core" : NULL,
                wish->avoids_smt ? "smt=no" : NULL,
                wish->has_policy ? "preferred=0" : NULL,
        };

        FOREACH_ARRAY(key, keys)
                if (*key && strings_addf(ret, "%s%s", prefix, *key) < 0)
                        fail("out of memory");
}

char *wish_subject(const Wish *wish, char buffer[static 32]) {
        if (wish->subject == BY_PID)
                return text_format(buffer, 32, "%d", wish->pid);
        if (wish->subject == BY_NAME)
                return text_format(buffer, 32, "%s", name_text(wish->name));
        return text_format(buffer, 32, "%s",
                           wish->subject == BY_UNIT ? unit_name(wish->unit) : slice_name(unit_slice(wish->unit)));
}

static void append_keys(const Wish *wish, const char *separator, char *text, size_t size) {
        _cleanup_(strings_done) Strings keys = {};
        const char *match = wish->subject == BY_PID ? "pid" : wish->subject == BY_NAME ? "process" : "unit";

        text_append(text, size, "%s=%s", match, wish_subject(wish, (char[32]){}));
        wish_list_keys(wish, separator, &keys);
        FOREACH(key, keys)
                text_append(text, size, "%s", *key);
}

char *wish_describe(const Wish *wish, char buffer[static 256]) {
        buffer[0] = '\0';
        append_keys(wish, " ", buffer, 256);
        return buffer;
}

void rulebook_write_file(const Rulebook *rulebook, const Machine *machine) {
        char text[1024] = "";

        for (unsigned i = 0; i < N_FILE_RULES; i++)
                if (rulebook->wishes[i].subject != BY_NOTHING) {
                        APPEND(text, "\n[service rule%u]\n", i);
                        append_keys(&rulebook->wishes[i], "\n", text, sizeof(text));
                }
        file_put(machine, &RULES_PATH[1], "%s\n", text);
}
