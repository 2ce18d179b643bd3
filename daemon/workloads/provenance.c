/* SPDX-License-Identifier: MIT */
#include <assert.h>

#include "workloads/provenance.h"

int provenance_new(const Provenance *values, Provenance **ret) {
        _cleanup_(provenance_unrefp) Provenance *provenance = malloc(sizeof(Provenance));

        assert(values->original);

        if (!provenance)
                return -ENOMEM;
        *provenance = (Provenance){
                .n_refs = 1,
                .doubtful = values->doubtful,
                .alike = values->alike,
                .since = values->since,
                .earlier = provenance_ref(values->earlier),
        };
        if (packed_copy(&provenance->original, values->original) < 0 ||
            packed_copy(&provenance->given, values->given) < 0)
                return -ENOMEM;

        *ret = TAKE_PTR(provenance);
        return 0;
}

Provenance *provenance_ref(Provenance *provenance) {
        if (provenance)
                provenance->n_refs++;
        return provenance;
}

Provenance *provenance_unref(Provenance *provenance) {
        while (provenance && --provenance->n_refs == 0) {
                Provenance *earlier = provenance->earlier;

                free(provenance->original);
                free(provenance->given);
                free(provenance);
                provenance = earlier;
        }
        return NULL;
}

void provenance_assign(Provenance **field, Provenance *provenance) {
        Provenance *replaced = *field;

        *field = provenance_ref(provenance);
        provenance_unref(replaced);
}

static bool provenance_equal(const Provenance *a, const Provenance *b) {
        return a->earlier == b->earlier && a->since == b->since && a->doubtful == b->doubtful && a->alike == b->alike &&
               packed_equal(a->given, b->given) && packed_equal(a->original, b->original);
}

int provenance_push(Provenance **field, Provenance values, Provenance **shared) {
        values.earlier = *field;
        values.doubtful |= *field && (*field)->doubtful;

        if (!*shared || !provenance_equal(*shared, &values)) {
                Provenance *provenance;
                int r = provenance_new(&values, &provenance);

                if (r < 0)
                        return r;
                provenance_unref(*shared);
                *shared = provenance;
        }
        provenance_assign(field, *shared);
        return 0;
}

bool provenance_expire(Provenance **field, usec_t time) {
        Provenance *link = *field;

        while (link && (link->alike || time < link->since + FORK_GRACE))
                link = link->earlier;
        if (!link)
                return false;

        if (link == *field && !link->given && !link->doubtful) {
                *field = provenance_unref(link);
                return true;
        }
        if (!link->earlier)
                return false;
        link->earlier = provenance_unref(link->earlier);
        return true;
}
