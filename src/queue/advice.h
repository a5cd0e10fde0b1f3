/* advice.h - the smallest change that would let a waiting job start now. */
#pragma once

#include "base/text.h"
#include "queue/sched_pass.h"

/* Zero is none. */
struct advice {
    struct text words;      /* "without --nvlink it would start now" */
    struct text flags;      /* of `gpulot update`, which make that change */
    bool changes_resources; /* its cards, CPUs or RAM */
};

void advice_clear(struct advice *advice);
#define AUTO_ADVICE AUTO(advice_clear)

/* What an update would accept. */
struct advice_bounds {
    int max_priority;
    int64_t least_time_s, most_time_s; /* the second may be UNKNOWN */
};

/* Fills the empty `advice`, if there is any. `pass` was a dry run. */
bool advice_find(struct advice *advice, const struct sched_pass *pass,
                 const struct queue_entry *entry, struct advice_bounds bounds);
