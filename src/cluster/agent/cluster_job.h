/* cluster_job.h - the cluster's jobs on this host.
 *
 * Each one's latest status is stored, and kept until the controller has stored its end. So a launch
 * that is sent again never runs twice. */
#pragma once
#include "cluster/agent/agent.h"
#include "node/node_job.h"

struct cluster_job {
    struct agent *agent;
    struct node_status status;
    struct node_job *running; /* NULL once it has ended here; then the rest is unused */
    bool resumed;             /* an earlier daemon accepted it */
    json_t *description;      /* stored beside the status, for the next daemon */
    struct strings hosts;
    struct signal_log signals; /* as the controller last sent them */
    int64_t signalled;         /* the number of the last that was delivered */
};

/* Takes charge of a job that has just taken its cards, and stores it. `spec` is as this host runs
 * it, and `stamp_ms` is the launch's. */
MUST_USE int cluster_job_add(struct agent *a, struct node_job *running, const struct job_spec *spec,
                             int64_t stamp_ms, struct error *err);

/* Tells the controller that a launch was not accepted. Nothing ran, so this is not stored. */
void cluster_job_reject(struct agent *a, const char *token, enum job_state state,
                        const char *reason, bool refused);

/* NULL unless it is one of the cluster's jobs, and runs here. */
struct cluster_job *cluster_job_find(const struct agent *a, struct job_id id);

MUST_USE int cluster_jobs_recover(struct agent *a, struct error *err);
void cluster_jobs_free(struct agent *a);

/* Removes those that have ended, as if the controller had acknowledged them. */
void cluster_jobs_forget_all(struct agent *a);

/* How many run here. */
size_t cluster_jobs_count(const struct agent *a);

/* The entries that it adds are borrowed. */
void cluster_jobs_add_statuses(const struct agent *a, struct node_status **statuses, size_t *count);

/* Acts on a start, stop, signal or acknowledgement. */
void cluster_jobs_take_message(struct agent *a, const struct cluster_msg *msg);

/* Those that came before their job had a process. */
void cluster_jobs_deliver_signals(struct agent *a);
