/* partial.h - a job of several tasks while only some of them have been placed. */
#pragma once
#include "place/host_candidate.h"

/* The pool is left alone: a host is copied when a task first lands on it. */
struct partial {
    const struct pool *pool;
    const struct request *request;
    size_t order[REQUEST_MAX_GROUPS]; /* of the groups, the hardest to place first */
    struct host **copies;             /* by place in the pool, or NULL */
    bool *claimed;                    /* by a task that wants distinct hosts */
    struct grant grant;               /* its tasks in the order in which they were placed */
};

void partial_begin(struct partial *partial, const struct pool *pool, const struct request *request);
void partial_clear(struct partial *partial);
#define AUTO_PARTIAL AUTO(partial_clear)

/* The host at `place` after the tasks so far, or NULL if the group may not use that host. */
const struct host *partial_host(const struct partial *partial, const struct task_group *group,
                                size_t place);

/* Adds a task with these cards of the host that partial_host gives. Returns the copy that it
 * replaces, or NULL; the caller frees that or hands it to partial_undo. */
MUST_USE struct host *partial_add(struct partial *partial, const struct ask *ask,
                                  const struct host *host, const struct candidate *cards);

/* Removes the last task, which is of `group` and on the host at `place`. */
void partial_undo(struct partial *partial, const struct task_group *group, size_t place,
                  struct host *replaced);

/* Fills the empty `grant`, with the tasks in the order of their groups. */
void partial_finish(const struct partial *partial, struct grant *grant);

/* An upper bound on how many of the group's tasks fit the host, in any arrangement. */
int64_t partial_host_room(struct ask *ask, const struct host *host);

/* An upper bound on how many of the group's tasks fit the pool, in the group's arrangement. */
int64_t partial_room(const struct partial *partial, struct ask *ask);
