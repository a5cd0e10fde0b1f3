/* selection.h - the jobs that a request acts on, among those that have not ended. */
#pragma once

#include "manager/manager.h"

struct selection {
    struct job_id id; /* NO_JOB unless the request names one */
    bool by_selector;
    struct job **jobs;
    size_t count;
    enum job_state ended_as; /* if the id has none */
};

void selection_clear(struct selection *selection);
#define AUTO_SELECTION AUTO(selection_clear)

/* Takes the request's "id", its "select", both, or "all". With neither an id nor a user, it means
 * the caller's own jobs. Fails unless the caller may do `deed`, such as "cancel it", to each. */
MUST_USE int selection_read(struct selection *selection, struct manager *m, const struct rpc *rpc,
                            const char *deed, struct error *err);
/* For a selection with no jobs. Fails if they were named and have ended, and else tells the caller.
 */
MUST_USE int selection_explain_none(const struct selection *selection, struct rpc *rpc,
                                    struct error *err);
/* Moves the waiting jobs to the front, and counts them. */
size_t selection_put_waiting_first(const struct selection *selection);
