/* launch.h - all that a node needs to start a job's command, apart from the grant. */
#pragma once
#include "job/status.h"

struct job_launch {
    struct job_id id;
    struct job_spec spec;
    int attempt;   /* from 1 */
    char *line;    /* of a sweep, or NULL */
    char *script;  /* for the manifest, or NULL */
    json_t *tasks; /* for the manifest: the whole grant, as a report has it; or NULL */
    struct text environment;
    struct strings variables; /* changes to the environment, as for environment_change */

    struct strings hosts;
    int rank; /* this node's place in `hosts` */
    struct rendezvous rendezvous;
    json_t *event; /* for a --notify command, the end that it is told of; else NULL */
};

#define JOB_LAUNCH_INIT                     \
    (struct job_launch)                     \
    {                                       \
        .spec = JOB_SPEC_INIT, .attempt = 1 \
    }

void job_launch_clear(struct job_launch *launch);
#define AUTO_LAUNCH AUTO(job_launch_clear)

/* What a front door's own command is handed, so that it needs no daemon to learn what it was
 * granted. NULL unless the job wants one. */
json_t *job_launch_manifest(const struct job_launch *launch, const struct request *request);
