/* pruned_ends.h - what `wait --all` must still know of jobs that have left the history: for each
 * user, the last that failed and the last that was cancelled. */
#pragma once
#include "manager/manager.h"

enum pruned_kind { PRUNED_FAILED, PRUNED_CANCELLED, PRUNED_KIND_COUNT };

/* Of one submission. Zero is none. */
struct pruned_ends {
    uid_t owner;
    struct pruned_end {
        int64_t ended_ms;
        json_t *last; /* {"id", "state", "reason"} */
    } of_kind[PRUNED_KIND_COUNT];
};

void pruned_ends_add(struct pruned_ends *ends, const struct job_row *row);

/* Stores those that are later than the owner's stored ones, and empties `ends`. */
MUST_USE int pruned_ends_store(struct manager *m, struct pruned_ends *ends, struct error *err);

/* The caller owns end->last, which is NULL if there are none. */
MUST_USE int pruned_ends_load(struct manager *m, uid_t owner, enum pruned_kind kind,
                              struct pruned_end *end, struct error *err);

/* A job as the reply to `wait` names it. */
json_t *unsuccessful_to_json(const struct job_row *row);
