/* controller.h - the one process that holds a cluster's queue.
 *
 * It is the job manager with PostgreSQL as its store. The agents forward requests to it, and run
 * its jobs. All that one step stores and sends is one transaction. After any failure the store
 * refuses every call, so a write's result may go unchecked: the sync that ends the step fails, the
 * controller exits, and the next one starts from the store. */
#pragma once
#include "api/instance.h"
#include "cluster/proto/message.h"
#include "config/config_reload.h"
#include "manager/manager.h"
#include "rpc/loop.h"
#include "store/database.h"

struct cluster_host;

struct controller {
    struct executor executor;
    const struct instance *instance;
    struct loop loop;
    struct event *readable;
    struct config_reload settings;
    struct store *store;
    struct rpc_server *server;
    struct manager *manager;
    struct hook *hook;
    int64_t epoch;
    bool is_recovered; /* it has taken up all that was stored */
    struct rollback *rollback;
    int64_t kept_alive_ms;

    struct map hosts_by_name;
    struct cluster_host **hosts; /* in order of name */
    size_t host_count;
    int64_t liveness_check_at_ms;

    struct map name_of_uid, uid_of_name, display_names;

    struct job_id *unlaunched; /* started in this step */
    size_t unlaunched_count;
    struct map orphans;      /* by token and host */
    struct map acks;         /* lists of tokens by host, which the next tick sends */
    struct backlog *backlog; /* as last sent, or NULL */
};

void controller_send(struct controller *c, const char *host, struct cluster_msg msg);

/* Has the server hear from us, if it has not lately. */
void controller_keep_alive(struct controller *c);

/* Takes over the cluster. Returns the epoch, 0 if another host has the controller, or -1. Call
 * controller_close whichever it is. */
MUST_USE int64_t controller_open(struct controller *c, const struct instance *instance,
                                 struct error *err);
void controller_close(struct controller *c);

/* Reads messages, answers, schedules and commits. After a failure the controller must be closed. */
MUST_USE int controller_step(struct controller *c, struct error *err);

/* Whether controller_step should be called again at once. */
bool controller_has_work(const struct controller *c);

/* Call twice a second. */
void controller_tick(void *controller);

/* All of the above, in a loop. Returns 0 at once if another host has the controller. */
MUST_USE int controller_run(const struct instance *instance, struct error *err);
