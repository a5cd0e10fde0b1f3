/* plan.h - everything that a job's options ask for, checked against the site's settings. Pure. */
#pragma once
#include <time.h>

#include "batch/options.h"
#include "batch/resources.h"
#include "config/pbs.h"
#include "job/id.h"

/* What a plan depends on besides the options. */
struct batch_context {
    const struct pbs_config *config;
    const char *host_name;     /* NULL in a cluster, where a job may run on any */
    const char *server, *user; /* NULL where any will do */
    time_t now;
};

struct batch_plan {
    struct batch_options options; /* with the queue's defaults */
    struct batch_resources resources;
    bool resources_known; /* false if the resources have an error */
    char *queue;
    char *account;                        /* or NULL */
    char *array;                          /* as array_parse reads it, or NULL */
    json_t *after;                        /* the daemon's list of dependencies, or NULL */
    int64_t max_running, priority;        /* 0 if not given */
    int64_t not_before_s, grace_s, umask; /* UNKNOWN if not given */
    bool rerunnable, held, interactive;
};

#define BATCH_PLAN_INIT                                                                   \
    (struct batch_plan)                                                                   \
    {                                                                                     \
        .not_before_s = UNKNOWN, .grace_s = UNKNOWN, .umask = UNKNOWN, .rerunnable = true \
    }

void batch_plan_clear(struct batch_plan *plan);
#define AUTO_PLAN AUTO(batch_plan_clear)

/* Adds a dependency. `kind` is as dependency_kind_from_name reads it. */
void batch_plan_add_dependency(struct batch_plan *plan, const char *kind, struct job_id on);

/* Sets the plan's queue to `name`, or to the default if that is "". Returns its settings, or NULL
 * if it has none. `noun` is the dialect's word for a queue. */
const struct pbs_queue *batch_plan_choose_queue(struct batch_plan *plan,
                                                const struct pbs_config *config, const char *name,
                                                const char *noun, int line,
                                                struct batch_diagnostics *diags);

/* Refuses resources that exceed the queue's limits, and gives a job with no time limit the longest.
 * `time_line` is that of the option which gave its time limit. */
void batch_plan_apply_limits(struct batch_plan *plan, const struct pbs_queue *queue, int time_line,
                             struct batch_diagnostics *diags);
