/* job.h - what is kept with a batch job, in the annotations that the daemon stores unread. */
#pragma once
#include "batch/plan.h"
#include "inventory/node.h"

struct batch_dialect;

/* Strings that the reader may not see, or that a job from another front door lacks, are NULL. */
struct batch_job {
    const struct batch_dialect *dialect;
    struct job_id id;
    char *name;
    const json_t *tags; /* borrowed: queue, hosts, cpus, ram_mib, chunks, from, and the dialect's */
    const json_t *tasks; /* borrowed: of a job that has started, each with host, group and gpus */
    struct batch_options options;
    char *directory, *home, *server, *submit_host;
    struct strings mail_command;
    int64_t time_limit_s; /* or 0 */
    size_t rank;          /* of this host, in a manifest */
};

/* From a job's manifest, or from its report in detail. `object` must outlive the job. */
void batch_job_read(struct batch_job *job, const struct batch_dialect *dialect,
                    const json_t *object);
void batch_job_clear(struct batch_job *job);
#define AUTO_JOB AUTO(batch_job_clear)

/* The tags of a job that has this plan. The caller owns them. */
json_t *batch_job_tags(const struct batch_job *job, const struct batch_plan *plan);

/* These fill a request to the daemon. The first gives the job's options and what they ask for. The
 * second gives what 'gpulot update' can also change, such as its name and priority. */
void batch_job_write_options(json_t *body, const struct batch_job *job,
                             const struct batch_plan *plan, const struct request *request);
void batch_job_write_terms(json_t *body, const struct batch_job *job,
                           const struct batch_plan *plan);

/* Makes such a request one that changes only when and where the job runs. */
void batch_job_keep_execution(json_t *body, const struct batch_job *job);

/* Resolves a user's path against the submit directory or ~. The caller frees it. */
char *batch_job_resolve(const struct batch_job *job, const char *path);

/* A number that the task's chunk has ("slots", "cpus" or "threads"), or `fallback`. */
int64_t batch_task_number(const struct batch_job *job, const json_t *task, const char *key,
                          int64_t fallback);

/* Adds the hosts of a job that has started, in order of rank. */
void batch_job_hosts(const struct batch_job *job, struct strings *hosts);
bool batch_job_spans(const struct batch_job *job);

/* For the job's own command, which can tell only from its age, in whole seconds. */
bool batch_job_is_out_of_time(const struct batch_job *job);

/* What a job that has started has on one of its hosts. */
struct batch_node {
    const char *name; /* borrowed from the job */
    int64_t slots, cpus, ram_mib, first_slot;
    int indexes[NODE_MAX_GPUS]; /* of its cards, in the order of its masks */
    size_t gpu_count;
};

/* One for each host, in order of rank. The caller frees them. */
struct batch_node *batch_job_nodes(const struct batch_job *job, size_t *count);
