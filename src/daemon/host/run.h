/* run.h - a job that holds a grant, followed until its last process has gone.
 *
 * Its record (launch/record.h) is the only evidence of what happened. A supervisor's report only
 * says when to read it, and every tick reads them all, so a lost report costs half a second. */
#pragma once
#include "daemon/desk/jobs.h"
#include "daemon/host/footprint.h"
#include "daemon/server.h"
#include "launch/record.h"
#include "launch/tree.h"

enum run_phase {
    RUN_STARTING,  /* the grant is stored; it is launched once its modes are set */
    RUN_WATCHING,  /* a supervisor has it */
    RUN_SWEEPING,  /* the daemon is ending its processes itself */
    RUN_RESTORING, /* they have gone; modes are being put back, and the end stored */
};

struct run {
    struct job *job;
    enum run_phase phase;
    char token[33];
    int64_t since_ticks; /* none of its processes is older */
    bool confined;       /* it has a cgroup */
    bool earlier_boot, launched_here;
    int *claims;
    size_t claim_count;
    struct queue *inner; /* of the jobs inside it, or NULL */
    struct footprint footprint;
    enum share_level share_level;
    bool overran; /* its share, which is why it has been cancelled */
    json_t *span; /* in a cluster's head: what each host has said of its part */

    bool suspect; /* its record is to be read in this step */
    struct record record;
    char *stop_reason;     /* once it has been cancelled, or one of its cards has failed */
    bool hardware_failure; /* the second of those */
    int64_t examine_at;    /* the reading that will tell whether a card made it fail, or 0 */
    char *failure;         /* why it could not be started, and never can be */
    bool stop_sent, overdue;
    int64_t force_at_ms; /* when the daemon stops relying on the supervisor, or 0 */
    struct tree tree;
    int64_t kill_at_ms;
    TAILQ_ENTRY(run) link;
};

/* A run for `job`, with a fresh token, that is in no list yet. */
struct run *run_new(struct job *job);
void run_free(struct run *run);

/* Takes a claim on each card of `grant`. */
MUST_USE int run_claim(struct daemon *d, struct run *run, const struct grant *grant,
                       struct error *err);

/* Takes again any claim whose file has been deleted. */
void runs_mend_claims(struct daemon *d);

/* What is stored for a running job; run_from_json reads it, but for the grant. The caller frees it.
 */
json_t *run_to_json(const struct daemon *d, const struct run *run, const struct grant *grant);
char *run_to_text(const struct daemon *d, const struct run *run, const struct grant *grant);
void run_from_json(const struct daemon *d, struct run *run, const json_t *json);

/* As the job's row, or for a part of a cluster's job, as its report. */
MUST_USE int run_store(struct daemon *d, const struct run *run, const struct progress_row *progress,
                       struct error *err);

/* Stores a run that goes on, as it now is. */
MUST_USE int run_store_again(struct daemon *d, const struct run *run, struct error *err);

/* The caller frees it. */
char *run_record_path(const struct daemon *d, const struct run *run);

struct queue *run_inner_queue(struct run *run);

/* The grant to whose cards a cgroup confines the job's processes, or NULL. */
const struct grant *run_reachable(const struct job *job);

/* The innermost job that has one of these tokens, or that a process belongs to; or NULL. */
struct run *run_of_tokens(const struct daemon *d, const char *tokens);
struct run *run_of_pid(const struct daemon *d, pid_t pid);

bool runs_hold_card(const struct daemon *d, const char *card_uuid);
void runs_free(struct daemon *d);

/* The rest is in follow.c. */

/* Has the job ended as cancelled, TERM first and then KILL. */
void run_cancel(struct daemon *d, struct run *run, const char *reason);

/* The same for a card's failure, so that it ends as failed or goes back to the queue. */
void run_abort(struct daemon *d, struct run *run, const char *reason);

/* Signals each of the job's processes. False if it has none. */
bool run_signal(struct daemon *d, struct run *run, int signal);

/* Has every record read in the next step. */
void runs_suspect_all(struct daemon *d);

/* Moves each run on as far as it can go, and ends those that are over. */
void runs_follow(struct daemon *d);

/* From a supervisor: answered once the job's cards are free. */
operation_fn op_ended;

/* From a foreground job's command, before it is executed: put me in the job's cgroup. */
operation_fn op_join;
