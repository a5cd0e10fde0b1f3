/* ledger.h - what a host remembers of a cluster, in case its database goes back in time: the latest
 * stamp, and the last ends that the controller has acknowledged. */
#pragma once
#include "cluster/proto/message.h"
#include "store/store.h"

#define LEDGER_ENTRIES 5000

/* Zero is that of a host in no cluster. */
struct ledger {
    struct store *store;
    struct label cluster_id;
    struct cluster_stamp seen;
    int64_t added; /* how many ends it has ever had */
};

MUST_USE int ledger_open(struct ledger *ledger, struct store *store, const char *cluster_id,
                         struct error *err);

/* Does nothing unless the stamp is later than the last. */
void ledger_note_stamp(struct ledger *ledger, struct cluster_stamp stamp);

/* Keeps an end that is being acknowledged, in place of the oldest. One that never began is left
 * out. */
MUST_USE int ledger_add(struct ledger *ledger, const struct node_status *end, struct error *err);

/* Adds the ends that were acknowledged after this stamp, for the caller to clear. Returns whether
 * those are all that there were. */
bool ledger_read(const struct ledger *ledger, int64_t after_ms, struct node_status **statuses,
                 size_t *count);
