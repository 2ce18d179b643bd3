/* SPDX-License-Identifier: MIT */
#include "status/reply.h"
#include "base/log.h"
#include "status/json.h"

#define UNREADABLE "Cannot read the daemon's report"

int status_read_reply(sd_bus_message *reply, StatusDetail detail, const Status **ret, json_object **ret_document) {
        _cleanup_(json_object_putp) json_object *document = NULL;
        const char *text;
        Reason why;
        int r = sd_bus_message_read(reply, "s", &text);

        if (r < 0)
                return log_error_errno(r, UNREADABLE);
        r = document_parse(text, &document);
        if (r < 0)
                return log_error_errno(r, UNREADABLE);
        r = status_from_json(document, detail, ret, &why);
        if (r == -EBADMSG)
                return log_refusal(r, UNREADABLE ": %s.", why.text);
        if (r < 0)
                return log_error_errno(r, UNREADABLE);
        if (ret_document)
                *ret_document = TAKE_PTR(document);
        return 0;
}
