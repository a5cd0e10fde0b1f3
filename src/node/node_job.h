/* node_job.h - what an attempt has on this host, from its grant until its last process has gone.
 *
 * The status file (launch/status_file.h) is the only evidence of what happened. A supervisor's
 * message only says when to read it. Every tick reads them all, so a lost message costs half a
 * second. */
#pragma once
#include <sys/queue.h>

#include "job/holders.h"
#include "job/launch.h"
#include "launch/status_file.h"
#include "launch/tree.h"
#include "node/local_node.h"
#include "node/scripts.h"

enum node_job_phase {
    PHASE_STARTING,  /* it is launched once its user, its cards and their modes are checked */
    PHASE_RUNNING,   /* a supervisor has it */
    PHASE_KILLING,   /* the daemon is ending its processes itself */
    PHASE_RESTORING, /* they have gone; modes are being put back, and the end reported */
};

struct node_job;

/* Stores a status, and passes it on. After a failure it is called again later. It must not free
 * the node's job. */
typedef int node_job_reporter(struct node_job *job, const struct node_status *status,
                              struct error *err);

struct node_job {
    struct local_node *node;
    node_job_reporter *report;
    void *context; /* the reporter's */

    struct job_id id;
    char name[48];  /* "job 12.3" */
    char *job_name; /* as its owner gave it */
    uid_t owner;
    bool requeue;
    bool in_manager; /* the host's own manager counts its grant */
    struct request *request;
    int64_t grace_s;         /* or UNKNOWN for the setting */
    int64_t ram_limit_mib;   /* if it asks for no RAM here; or 0 */
    struct node_job *parent; /* the job that it runs inside, or NULL */

    struct process client;       /* its `gpulot run` on this host, if it has one */
    struct rpc_watch connection; /* to that client */

    struct attempt_record record;
    int64_t started_ms;
    int *claims;
    size_t claim_count;

    enum node_job_phase phase;
    bool earlier_boot;
    bool clearing, unreported;
    struct job_scripts scripts;

    /* Before the launch. */
    struct job_launch launch;
    int64_t created_ms;         /* by clock_steady_ms */
    int64_t granted_after_scan; /* the last that its grant could go by */
    int64_t listed_at_scan; /* the one that lists its cards' processes again, or 0 if none need */
    bool has_account, directory_checked;

    bool may_begin; /* it need not wait for other hosts */
    bool ready;
    struct rendezvous rendezvous;   /* if this is the first of several hosts */
    char *obstacle;                 /* why it is given back, or NULL */
    enum start_obstacle refusal;    /* of that obstacle, if it is in this job's way alone */
    struct worker *directory_check; /* or NULL */

    /* After it. */
    int64_t launched_after_scan; /* the last that cannot have seen its processes */

    struct status_file file;
    int found_file; /* the status file, if that has been removed from its folder; or -1 */
    bool file_searched;
    bool needs_poll; /* its status file is to be read in this step */
    bool stop_sent;
    struct stop stop;

    int64_t limit_sent_s;  /* the time limit that its supervisor has, or UNKNOWN */
    int64_t check_at_scan; /* the scan that will tell whether a card made it fail, or 0 */
    int64_t force_at_ms;   /* when the daemon stops relying on the supervisor, or 0 */
    struct tree tree;
    int64_t kill_at_ms;

    TAILQ_ENTRY(node_job) link;
};

/* Visits the jobs that run inside no other. Their grants do not overlap. */
#define NODE_EACH_OUTER_JOB(job, n)                                                      \
    for (struct node_job * (job) = node_job_first_outer(TAILQ_FIRST(&(n)->jobs)); (job); \
         (job) = node_job_first_outer(TAILQ_NEXT(job, link)))

/* The first job from `job` on that runs inside no other, or NULL. */
struct node_job *node_job_first_outer(struct node_job *job);

/* Adds a job to the node, with copies of what it is given. Set its reporter next, and then call
 * node_job_take_cards or node_job_resume. */
struct node_job *node_job_new(struct local_node *n, struct job_id id, const struct job_spec *spec,
                              const struct request *request, const struct attempt_record *record);
void node_job_free(struct node_job *job);

/* For a new attempt: claims the cards, stores their resting modes, makes the status file, and
 * completes the record. ERROR_BUSY means that another manager has a card. */
MUST_USE int node_job_take_cards(struct node_job *job, struct error *err);

/* Frees a job whose attempt could not be stored. */
void node_job_abandon(struct node_job *job);

/* For an attempt that an earlier daemon stored. */
void node_job_resume(struct node_job *job, const struct stop *stop, bool clearing);

/* Takes again any claim whose file has been deleted. */
void node_jobs_renew_claims(struct local_node *n);

/* The launch request will be sent on this connection. */
void node_job_attach_client(struct node_job *job, struct rpc *rpc);

/* The job whose client is on this connection, or NULL. */
struct node_job *node_job_of_client(const struct rpc *rpc);

/* Reports that the job goes on, as it now is. */
MUST_USE int node_job_report(struct node_job *job, struct error *err);

/* Has the job ended: TERM first, and then KILL. */
void node_job_stop(struct node_job *job, enum stop_cause cause, const char *reason);

/* Changes its time limit. */
void node_job_retime(struct node_job *job, int64_t limit_s);
/* Returns a job that has not been launched to whoever sent it. `reason` may be NULL. */
void node_job_give_back(struct node_job *job, const char *reason, enum start_obstacle refusal);

static inline bool node_job_is_foreground(const struct node_job *job)
{
    return job->client.pid != 0;
}

int64_t node_job_grace_s(const struct node_job *job);

/* Each is of all its tasks here, or 0 if it has no limit. */
int64_t node_job_ram_mib(const struct node_job *job);
int64_t node_job_cpu_milli(const struct node_job *job);

/* Whether its command may have been executed. */
static inline bool node_job_began(const struct node_job *job)
{
    return job->file.command.pid || job->file.damaged || job->earlier_boot;
}

/* These two accept NULL. The second gives the grant to whose cards a cgroup confines the job's
 * processes, or NULL. */
const struct node_job *node_job_outermost(const struct node_job *job);
const struct grant *node_job_reachable(const struct node_job *job);

/* Each is NULL if there is none. The last two give the innermost job that matches. */
struct node_job *node_job_find(const struct local_node *n, struct job_id id);
struct node_job *node_job_of_tokens(const struct local_node *n, const char *tokens);
struct node_job *node_job_of_pid(const struct local_node *n, pid_t pid);

bool node_jobs_hold_card(const struct local_node *n, const char *card_uuid);
void node_jobs_list_holders(const struct local_node *n, struct holders *holders);
