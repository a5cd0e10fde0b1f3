/* ground.h - where a queue's jobs run: on this host (host/), or on a cluster's hosts (src/cluster).
 *
 * The files of desk/ keep jobs and answer requests, and reach the ground only through this. */
#pragma once
#include "daemon/daemon.h"

struct call;
struct job;
struct proposal;
struct run;
struct scene;

enum scene_detail {
    SCENE_BARE,     /* without what comes and goes: jobs, outsiders and other managers' claims */
    SCENE_FOR_TURN, /* it may leave out what `start` looks at in any case */
    SCENE_FULL,
};

struct ground {
    /* The operation of this name for this caller, or NULL. */
    const struct operation *(*operation)(const struct call *call, const char *name);

    /* Adds the hosts to the scene's pool, with all that is in a job's way but the queue's grants.
     */
    void (*lay_out)(struct daemon *d, struct scene *scene, enum scene_detail detail);

    /* NULL if nothing is known of that host. */
    const struct node *(*node)(const struct daemon *d, const char *host);

    /* Where a job's output is kept on that host, which may be NULL. The caller frees it. */
    char *(*log_path)(const struct daemon *d, struct job_id id, const char *host);

    /* Keeps a new request to what its caller may reach. */
    int (*narrow)(struct call *call, struct proposal *proposal, struct error *err);

    /* Refuses a request that could never run, and tells the caller what will not be enforced. */
    int (*vet)(struct call *call, const struct scene *scene, const struct proposal *proposal,
               struct error *err);

    /* A turn's `start`, with the daemon as its context. It gives the job its run. */
    bool (*start)(struct queue_entry *ticket, const struct grant *grant, void *context);

    /* Takes up a run that was stored as `json`. */
    int (*resume)(struct daemon *d, struct run *run, const json_t *json, struct error *err);

    void (*cancel)(struct daemon *d, struct run *run, const char *reason);

    /* False if the job has no process to be signalled. */
    bool (*signal)(struct daemon *d, struct run *run, int signal);

    /* Brings the runs up to date, before they are reported. */
    void (*refresh)(struct daemon *d);

    /* Sends a letter (letter.h) to another host of the cluster. It takes over `letter`. */
    void (*post)(struct daemon *d, const char *host, json_t *letter, const struct text *attachment);
};
