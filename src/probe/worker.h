/* worker.h - one child process, as its parent sees it. Nothing here blocks. */
#pragma once
#include "base/error.h"
#include "probe/reaper.h"
#include "probe/wire.h"

struct worker;

/* How long one step may take. */
struct timeouts {
    int64_t start_ms, step_ms;
};

enum outcome { OUTCOME_ANSWERED, OUTCOME_STALLED, OUTCOME_DIED };

struct report {
    enum outcome outcome;
    int step;          /* the step in which it stalled or died */
    int64_t waited_ms; /* the timeout that a stall exceeded */
    struct answer answer;
    struct node *node; /* with an answer; the callee's to free */
};

/* Called from the event loop, and may free the worker. A worker can die while it is idle too. After
 * a stall it reports its answer or death, but stalls again only after worker_wait. */
typedef void worker_report_fn(struct worker *worker, struct report *report, void *context);

/* `machine_file` is NULL on real hardware. `reaper` is borrowed. */
struct worker *worker_new(struct event_base *base, struct reaper *reaper, const char *machine_file,
                          worker_report_fn *on_report, void *context, struct error *err);

/* Kills the child, whatever it is doing. */
void worker_free(struct worker *worker);

/* One request at a time. */
void worker_ask(struct worker *worker, const struct probe_request *request,
                struct timeouts timeouts);

/* Gives a worker that has stalled more time, counted from the start of its step. */
void worker_wait(struct worker *worker, struct timeouts timeouts);

pid_t worker_pid(const struct worker *worker);
