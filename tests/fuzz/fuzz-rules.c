/* SPDX-License-Identifier: MIT */
#include "fuzz.h"
#include "rules/textfile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = fuzz_text(data, size);
        _cleanup_(topology_done) Topology topology;
        _cleanup_(rule_set_done) RuleSet rules = {};
        _cleanup_(mistakes_done) Mistakes mistakes = {};

        fixture_topology(&topology, 4, 2, 2, 2);
        IdSpaces spaces = topology_id_spaces(&topology);
        if (textfile_clean(text, size, "fuzz", &mistakes) > 0)
                require(rule_set_from_text("fuzz", text, &spaces, &rules) >= 0);
        require(set_within(rules.banned_cpus, topology.possible));
        FOREACH(rule, rules.services)
                require((*rule)->lineage || (*rule)->match.unit || (*rule)->match.cgroup);
        return 0;
}
