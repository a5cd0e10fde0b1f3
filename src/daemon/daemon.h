/* daemon.h - the state of a process that holds a queue: gpulotd, or a cluster's head. */
#pragma once
#include <event2/event.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "api/instance.h"
#include "claim/claim.h"
#include "config/config.h"
#include "launch/launcher.h"
#include "place/place.h"
#include "probe/probe.h"
#include "queue/queue.h"
#include "store/store.h"
#include "worker/user_db.h"

struct daemon {
    const struct ground *ground;
    struct instance instance;
    char *boot;
    struct event_base *events;
    struct event *tick, *alarm, *signals[2];
    struct server *server;
    struct store *store;

    struct config *config;
    struct stat config_status;
    char *config_problem; /* why the file as it now stands was not taken, or NULL */
    struct map users;
    struct user_db *user_db;
    bool names_are_given; /* by user_rename; the user database, which can hang, is not asked */
    struct hooks *hooks;
    int64_t ended_counts[JOB_STATE_COUNT]; /* since this daemon began */

    struct queue *queue;
    struct workload *mix;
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
    int64_t readings_begun, readings_done;
    bool reading_wanted;

    /* The rest is a host's, and is zero in a head. */
    int lock_fd;
    char *identity; /* of the store: no other has it */
    struct member *member;
    struct claims *claims;
    bool has_rivals;         /* another manager had a claim when we last looked */
    struct cgroups *cgroups; /* NULL unless it is the system's and the host has them */
    struct launcher launcher;
    char *logout_warning; /* "" if there is none; NULL until it has been looked for */
    struct probe *probe;
    struct node *node;    /* NULL until the first reading */
    struct node *as_read; /* while `node` has been changed since, or NULL */
    struct care *care;
    struct outsiders *outsiders;
    struct modes *modes;
    struct sampler *sampler;
    struct drift *drift;
    struct exporter *exporter;
};

#define TICK_MS 500

/* Takes over `instance`, reads the settings, and makes an event loop in which `on_tick` is called
 * with `d` twice a second. On failure call daemon_clear all the same. */
MUST_USE int daemon_init(struct daemon *d, const struct ground *ground, struct instance *instance,
                         event_callback_fn on_tick, struct error *err);
void daemon_clear(struct daemon *d);

/* Removes old jobs from the store when that is due, and tells `forget` of each. */
void daemon_prune(struct daemon *d, void (*forget)(struct job_id id, void *d));

/* Asks for a reading of the cards that begins after now, and returns its number. A turn of the
 * queue follows every reading, so this is also how to ask for one of those. */
int64_t daemon_want_reading(struct daemon *d);

/* Starts nothing more until the next tick. Waiting jobs give `problem` as their reason. */
void daemon_pause(struct daemon *d, const char *problem);
