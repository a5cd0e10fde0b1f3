/* plan.h - everything that a job's options ask for, checked against the site's settings. Pure. */
#pragma once
#include <time.h>

#include "config/pbs.h"
#include "pbs/resources.h"

/* What a plan depends on besides the options. */
struct pbs_context {
    const struct pbs_config *config;
    const char *host_name;     /* NULL in a cluster, where a job may run on any */
    const char *server, *user; /* NULL where any will do */
    time_t now;
};

/* Zero is empty. */
struct pbs_plan {
    struct pbs_options options; /* with the queue's defaults */
    struct pbs_resources resources;
    bool resources_known; /* false if the resources have an error */
    char *queue;
    char *array;                          /* as array_parse reads it, or NULL */
    json_t *after;                        /* the daemon's list of dependencies, or NULL */
    int64_t max_running, priority;        /* 0 if not given */
    int64_t not_before_s, grace_s, umask; /* UNKNOWN if not given */
    bool rerunnable;
};

/* The plan is valid only if `diags` then has no error. */
void pbs_plan_make(struct pbs_plan *plan, const struct pbs_options *options,
                   const struct pbs_context *context, struct pbs_diagnostics *diags);
void pbs_plan_clear(struct pbs_plan *plan);
#define AUTO_PLAN AUTO(pbs_plan_clear)

/* In queues.c: sets the plan's queue, options and resources. */
void pbs_plan_resources(struct pbs_plan *plan, const struct pbs_options *options,
                        const struct pbs_context *context, struct pbs_diagnostics *diags);
