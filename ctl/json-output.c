/* SPDX-License-Identifier: MIT */
#include "json-output.h"
#include "output.h"

int print_json(json_object *document) {
        const char *text = document_text(document, output_is_terminal());

        if (!text)
                return log_refusal(EXIT_FAILURE, "Out of memory.");
        puts(text);
        return EXIT_SUCCESS;
}

int print_doc(Doc doc) {
        _cleanup_(json_object_putp) json_object *document = NULL;

        if (doc_finish(doc, &document) < 0)
                return log_refusal(EXIT_FAILURE, "Out of memory.");
        return print_json(document);
}

int print_status_keys(const Ctl *ctl, const char *const keys[]) {
        bool failed;
        Doc doc = doc_new(&failed);

        assert(ctl->document);
        for (; *keys; keys++)
                doc_share(doc, *keys, field(ctl->document, *keys));
        return print_doc(doc);
}
