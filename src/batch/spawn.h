/* spawn.h - runs tasks inside the job that calls it, on any of its hosts. Local tasks are the
 * caller's children, and it has one task client for each other host. */
#pragma once
#include "batch/dialect.h"
#include "batch/signals.h"

/* How long a caller that is only a launcher stays, once signalled, to see its tasks end. */
#define BATCH_BRIEF_PATIENCE_MS 5000

struct batch_task {
    const char *host;
    int64_t slot;
    json_t *details; /* borrowed, as in task.h */
    int wait_status; /* the result: UNKNOWN if its end was not seen */
};

struct batch_spawn {
    const struct batch_dialect *dialect;
    struct job_id job;
    const char *first_environment; /* as for batch_task_changes */
    char *const *command;
    int64_t patience_ms;  /* 0 waits for the tasks however long they take, and a second INT kills */
    int64_t time_limit_s; /* or 0 */
    int lock;             /* a descriptor that stays open while any of the tasks lasts; or 0 */
    bool passes_user_signals; /* USR1 and USR2; those that end a process are always passed on */
    bool ends_at_failure;     /* of any one task */
    bool has_terminal;        /* the task that reads input gets the caller's terminal */

    /* The results. */
    int signal; /* the first that told the caller to end, or 0 */
    bool timed_out;
};

/* Starts the tasks all at once, and waits for them. Leaves signals blocked. */
MUST_USE int batch_spawn_run(struct batch_spawn *spawn, struct batch_task *tasks, size_t count,
                             struct error *err);
