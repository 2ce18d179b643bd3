/* SPDX-License-Identifier: MIT */
#include "undo/state-format.h"

/* No machine has more, and sums of such sizes cannot overflow. */
#define SHARE_BYTES_MAX (INT64_C(1) << 48)

static int read_process(json_object *item, TrialRecord *trial) {
        int64_t pid = field_int(item, "pid");
        TrialProcess *entry;

        if (pid <= 0 || pid > INT_MAX)
                return -EBADMSG;
        entry = trial_record_add(trial, (pid_t) pid, field_int(item, "start"));
        if (!entry)
                return -ENOMEM;
        entry->has_shares = true;
        entry->shares.policy_is_ours = field_bool(item, "policy_is_ours");

        FIELD_FOREACH(share, item, "shares") {
                int64_t node = field_int(share, "node"), bytes = field_int(share, "bytes");
                size_t n_before = entry->shares.parts.n;

                if (node < 0 || node >= NODES_MAX || bytes <= 0 || bytes > SHARE_BYTES_MAX)
                        return -EBADMSG;
                if (page_shares_add(&entry->shares, (PageShare){ field_int(share, "mapping"), (int) node, bytes }) < 0)
                        return -ENOMEM;
                if (entry->shares.parts.n == n_before)
                        return -EBADMSG;
        }
        return state_read_set(field(item, "given"), &entry->given);
}

int state_read_trial(json_object *document, TrialRecord *ret) {
        _cleanup_(trial_record_done) TrialRecord trial = { TRIAL_RELEASING };
        json_object *stored = field(document, "trial");

        if (!field_string(stored, "name")) {
                json_object_object_del(document, "trial");
                return 0;
        }
        if (replace_string(&trial.name, field_string(stored, "name")) < 0)
                return -ENOMEM;
        FIELD_FOREACH(item, stored, "processes") {
                int r = read_process(item, &trial);

                if (r < 0)
                        return r;
        }
        json_object_object_del(document, "trial");
        *ret = TAKE_STRUCT(trial);
        return 0;
}

static void write_process(Doc item, const TrialProcess *process) {
        Doc shares;

        doc_int(item, "pid", process->pid);
        doc_int(item, "start", (int64_t) process->start);
        doc_packed(item, "given", process->given);
        doc_bool(item, "policy_is_ours", process->shares.policy_is_ours);
        shares = doc_array(item, "shares");
        FOREACH(part, process->shares.parts) {
                Doc share = doc_object(shares, NULL);

                doc_int(share, "mapping", (int64_t) part->mapping);
                doc_int(share, "node", part->node);
                doc_int(share, "bytes", (int64_t) part->bytes);
        }
}

void state_write_trial(Doc doc, const TrialRecord *trial) {
        if (!trial_is_stored(trial))
                return;

        Doc stored = doc_object(doc, "trial"), processes = doc_array(stored, "processes");

        doc_bytes(stored, "name", trial->name);
        FOREACH(process, trial->processes)
                write_process(doc_object(processes, NULL), process);
}
