/* SPDX-License-Identifier: MIT */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = fuzz_text(data, size);
        _cleanup_(topology_done) Topology topology;
        _cleanup_(rules_done) Rules rules = {};

        fixture_topology(&topology, 4, 2, 2, 2);
        if (textfile_clean(text, size, "fuzz", &rules.mistakes) > 0)
                require(rules_parse(&rules, "fuzz", text, &topology) >= 0 && rules_finish(&rules, &topology) >= 0);
        require(set_within(rules.banned_cpus, topology.possible));
        FOREACH(rule, rules.services)
                require((*rule)->lineage || (*rule)->values[KEY_UNIT] || (*rule)->values[KEY_CGROUP]);
        return 0;
}
