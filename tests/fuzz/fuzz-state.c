/* SPDX-License-Identifier: MIT */
#include "fuzz.h"
#include "state/state-file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = fuzz_text(data, size);
        _cleanup_(json_object_putp) json_object *document = NULL;
        _cleanup_(state_done) State state = {}, again = {};
        _cleanup_(topology_done) Topology topology;

        fixture_topology(&topology, 2, 1, 2, 2);
        /* Whatever is accepted must be accepted again once it has been stored. */
        if (state_parse(text, &topology, &state) >= 0)
                require(state_serialize(&state, &document) >= 0 &&
                        state_parse(document_text(document, false), &topology, &again) >= 0 &&
                        again.records.irqs.n == state.records.irqs.n);
        return 0;
}
