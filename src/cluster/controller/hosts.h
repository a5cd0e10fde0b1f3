/* hosts.h - the cluster's hosts, as the controller knows them.
 *
 * A host's last report is stored. So a host that is unreachable is still known, and a request that
 * only it could serve waits for it. */
#pragma once
#include "cluster/controller/controller.h"

struct cluster_host {
    char name[HOST_NAME_SIZE];
    struct node_report *report;
    struct node *node;  /* as placement sees it */
    bool greeted;       /* it has said hello to this controller, and not goodbye */
    int64_t session_id; /* of that hello */
    bool has_heartbeat;
    /* Each may be NULL. */
    char *launch_reject; /* why it has given a job back since the last tick */
    char *pending_drain; /* it was drained while unreachable, and has yet to hear of it */
    char *closed;        /* why it is given no job */
    char *obstacle;      /* why some job could not begin there lately */
    int64_t obstacle_until_ms;
    json_t *sample;           /* its last, or NULL; see views.h */
    int64_t watched_until_ms; /* by the steady clock, or 0 */
};

MUST_USE int hosts_recover(struct controller *c, struct error *err);
void hosts_free(struct controller *c);
struct cluster_host *hosts_find(const struct controller *c, const char *name);

/* Why the host is unreachable, or NULL. */
const char *host_unreachable(const struct cluster_host *host);

/* Its report, with what only the controller knows. The copy borrows everything. */
struct node_report host_report_as_shown(const struct cluster_host *host);

/* These two take over `report`. The first is false if that cannot be read. */
bool hosts_greet(struct controller *c, const char *name, int64_t session_id,
                 struct node_report *report);
void hosts_take_report(struct controller *c, const char *name, struct node_report *report);
void hosts_take_bye(struct controller *c, const char *name);

/* Gives the host nothing more until the next tick, by when its next report will have come. */
void hosts_note_launch_reject(struct controller *c, const char *name, const char *reason);

/* Has `nodes` say for a while that this job could not begin there. */
void hosts_note_obstacle(struct controller *c, const char *name, const char *job,
                         const char *reason);

/* Drains the host from here, or with NULL no longer does. */
MUST_USE int hosts_set_pending_drain(struct controller *c, struct cluster_host *host,
                                     const char *reason, struct error *err);

/* Asks the database which hosts have a heartbeat. */
MUST_USE int hosts_check_liveness(struct controller *c, struct error *err);
void hosts_tick(struct controller *c);

/* Frees `host`. It comes back if it says hello again. */
MUST_USE int hosts_remove(struct controller *c, struct cluster_host *host, struct error *err);

void hosts_fill_pool(const struct controller *c, enum pool_detail detail, struct pool *pool);
