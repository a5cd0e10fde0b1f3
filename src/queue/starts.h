/* starts.h - when waiting jobs will start, if none overtakes another and no more come. */
#pragma once
#include "queue/sched_pass.h"

/* Past this many jobs ahead, a forecast costs more than it tells. */
#define STARTS_AHEAD_MOST 500

/* Fill the first field, and leave the rest zero. It is worked out only as far as it is asked. */
struct starts {
    enum future_basis basis;
    const struct queue_entry **order;
    size_t count;
    /* Preemptible jobs cannot preempt others, so they have a future of their own. */
    struct start_list {
        struct future future, idle;
        struct start {
            int64_t at_ms;
            struct grant grant; /* empty if it never starts */
        } * starts;
        size_t count;
    } lists[2];
};

void starts_clear(struct starts *starts);
#define AUTO_STARTS AUTO(starts_clear)

/* NEVER_MS if it cannot be told. Every call must be given the same pass, which was a dry run. */
int64_t starts_find_ms(struct starts *starts, const struct sched_pass *pass,
                       const struct queue_entry *entry);

/* The cards on which the entry is expected, once starts_find_ms has found its start; or NULL. */
const struct grant *starts_grant(const struct starts *starts, const struct queue_entry *entry);
