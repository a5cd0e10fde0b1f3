/* daemon.h - gpulotd's state, and its loop.
 *
 * Events only take note of what happened. After each round of them comes one step, always in this
 * order: answer requests, follow running jobs, start waiting ones, sync the store if anything about
 * to be said or done depends on it, launch, and send. */
#pragma once
#include <event2/event.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "api/site.h"
#include "claim/claim.h"
#include "config/config.h"
#include "launch/launcher.h"
#include "place/place.h"
#include "probe/probe.h"
#include "queue/queue.h"
#include "store/store.h"

struct daemon {
    struct site site;
    char *boot;
    int lock_fd;
    struct event_base *events;
    struct event *tick, *alarm, *signals[2];
    struct server *server;
    struct store *store;
    struct claims *claims;
    bool has_rivals;         /* another manager had a claim when we last looked */
    struct cgroups *cgroups; /* NULL unless it is the system's and the host has them */
    struct launcher launcher;

    struct config *config;
    struct stat config_status;
    char *config_problem; /* why the file as it now stands was not taken, or NULL */
    struct map users;
    char *logout_warning; /* "" if there is none; NULL until it has been looked for */

    struct probe *probe;
    struct node *node;    /* NULL until the first reading */
    struct node *as_read; /* while `node` has been changed since, or NULL */
    int64_t readings_begun, readings_done;
    bool reading_wanted, reading_just_begun;
    struct care *care;
    struct outsiders *outsiders;
    struct modes *modes;

    struct sampler *sampler;
    struct drift *drift;
    struct exporter *exporter;
    struct hooks *hooks;
    int64_t ended_counts[JOB_STATE_COUNT]; /* since this daemon began */

    struct queue *queue;
    struct mix *mix;
    struct map submissions, shapes; /* of jobs that have not ended */
    TAILQ_HEAD(, submission) foreground;
    TAILQ_HEAD(, run) runs;
    struct map dependents;
    struct job_id *just_ended; /* or started: whatever a dependent may be waiting for */
    size_t just_ended_count;
    int64_t *deferred; /* submissions that wait for a time; some may have ended since */
    size_t deferred_count;

    bool turn_due, deep_turn_due, sync_due, stopping;
    int64_t changes;     /* counts what could answer a request that waits */
    char *start_problem; /* why no job is being started until the next tick, or NULL */
    bool paused;
    int64_t busy_at_ms, prune_at_ms, submitted_at_ms;
};

/* Takes over `site`, opens the store, takes up the jobs in it, and listens. On failure call
 * daemon_close all the same. */
MUST_USE int daemon_open(struct daemon *d, struct site *site, struct error *err);

/* Until it is stopped, or a private one has been idle long enough. */
MUST_USE int daemon_serve(struct daemon *d, struct error *err);
void daemon_close(struct daemon *d);

/* Asks for a reading that begins after now, and returns its number. A turn of the queue follows
 * every reading, so this is also how to ask for one of those. */
int64_t daemon_want_reading(struct daemon *d);

/* From an operation: begins that reading at once, so that the probe works while we do. It then
 * serves for all the requests of this step. */
void daemon_read_now(struct daemon *d);

/* Has the running jobs looked at again soon, without waiting for the tick. */
void daemon_look_again(struct daemon *d);

/* Starts nothing more until the next tick. Waiting jobs give `problem` as their reason. */
void daemon_pause(struct daemon *d, const char *problem);

/* Where a job's output is kept. The caller frees it. */
char *daemon_log_path(const struct daemon *d, struct job_id id);
