/* manager.h - the job manager: admission, the queue, dependencies and queries.
 *
 * gpulotd has one for its host, and a cluster's controller has one for all hosts. It reaches hosts
 * only through its executor, and reads only the clock that it is given. */
#pragma once
#include "config/config.h"
#include "manager/executor.h"
#include "manager/jobs.h"
#include "store/store.h"

struct clock {
    int64_t (*wall_ms)(void);
    int64_t (*steady_ms)(void);
};

enum job_event_kind {
    JOB_CHANGED_STATE,
    JOB_LAUNCHED, /* its command has been handed to a supervisor, or to its hosts */
};

/* A listener takes note of the event. It must not change any job. */
typedef void job_listener(void *context, enum job_event_kind kind, const struct job *job);

/* All of it is borrowed. */
struct manager_setup {
    struct clock clock;
    struct store *store;
    struct executor *executor;
    const struct config *config;
    const char *boot; /* in which its clients' pids mean something */
};

struct manager {
    struct clock clock;
    struct store *store;
    struct executor *executor;
    const struct config *config;
    const char *boot;
    const char *config_problem; /* why no new job is accepted, or NULL */

    struct map users;
    struct user **user_list; /* in the order in which they were met */
    size_t user_count;
    struct account_listing **listings; /* as manager/listing.h keeps them */
    size_t listing_count;
    struct queue *queue;
    int64_t last_reservation;    /* the highest id that has been given out */
    int64_t reservation_ends_ms; /* no reservation ends before then */
    struct map inner_queues;     /* by the id of the job that their jobs run inside */
    struct workload *workload;
    struct map submissions, requests; /* of jobs that have not ended */
    TAILQ_HEAD(, submission) foreground;
    TAILQ_HEAD(, job) active; /* those that have an attempt */
    size_t active_count;
    struct map active_by_token;

    struct listener {
        job_listener *notify;
        void *context;
    } * listeners;
    size_t listener_count;
    struct map dependents;
    struct job_id *unsettled; /* jobs whose dependents have yet to be looked at */
    size_t unsettled_count;
    int64_t *deferred; /* submissions that wait for a time; some may have ended since */
    size_t deferred_count;
    int64_t *refused; /* submissions that some host has refused; the same */
    size_t refused_count;
    LIST_HEAD(, waiter) waiters;
    int64_t *notify_due; /* submissions that have ended, and have yet to run their --notify */
    size_t notify_due_count;
    bool notify_is_new;

    int64_t descriptions_made;
    uint64_t listings_made;
    int64_t last_event;
    int64_t emitted_event;  /* for listeners: the stored event of the end that they are told of */
    struct map health_told; /* the state of hosts and cards, as the events last had it */

    bool pass_due, deep_pass_due, usage_unsaved;
    bool paused;
    int64_t paused_until_ms; /* by the steady clock; a pause always lasts until a tick */
    char *start_problem;     /* why no job has been started lately, or NULL */
    int64_t prune_at_ms;
    int64_t history_keep_s, history_max_jobs; /* the settings as last seen, or 0 */
    int64_t ended_counts[JOB_STATE_COUNT];    /* since this manager began */
};

struct manager *manager_new(struct manager_setup setup);
void manager_free(struct manager *m);

/* Takes up the stored jobs that have not ended. Those with attempts hold their grants until their
 * hosts report otherwise. */
MUST_USE int manager_recover(struct manager *m, struct error *err);

void manager_listen(struct manager *m, job_listener *notify, void *context);

/* Call after the settings have changed. `problem` is borrowed, and becomes `config_problem`. */
void manager_reconfigure(struct manager *m, const char *problem);

/* Answers a request, as rpc/rpc.h has it. */
int manager_handle(struct manager *m, struct rpc *rpc, struct error *err);

/* Has the executor report what it knows, so that a job whose command has just ended shows as
 * clearing. This may end jobs. */
void manager_refresh(struct manager *m);

/* Settles dependencies, and makes a scheduling pass if one is due. */
void manager_step(struct manager *m);

/* Whether manager_step should be called again at once. */
bool manager_has_work(const struct manager *m);

/* Call twice a second. */
void manager_tick(struct manager *m);

/* Has the next step make a pass. A deep one looks much further down the queue. */
void manager_want_pass(struct manager *m, bool deep);

/* Call often during work that may take seconds. */
void manager_keep_alive(void *manager);

/* Starts nothing more until the next tick. Waiting jobs give `problem` as their reason. */
void manager_pause(struct manager *m, const char *problem);
