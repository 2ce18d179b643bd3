/* SPDX-License-Identifier: MIT */
#include "fuzz.h"
#include "irqbalance/protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_free_ char *text = fuzz_text(data, size);
        IrqNumbers numbers = {};
        Request request;
        Reason why;

        request_parse(text, &request);
        require((request.kind == REQUEST_SET) == !!request.setting && !strpbrk(request.value, WHITESPACE));
        (void) irq_numbers_parse(request.value, &numbers, &why);
        vector_done(&numbers);
        return 0;
}
