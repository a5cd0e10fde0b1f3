/* daemon.h - gpulotd: joins the node, its manager, the agent and the server in one loop.
 *
 * Events only take note of what happened. After each round of them comes one step, always in this
 * order:
 *
 * 1. Follow running jobs, and read the cluster's messages.
 * 2. Answer requests, and make a scheduling pass.
 * 3. Sync the store, if anything about to be sent or launched depends on it.
 * 4. Launch, and send. */
#pragma once
#include "cluster/agent/agent.h"
#include "config/config_reload.h"
#include "rpc/loop.h"
#include "state/state.h"

struct daemon {
    const struct instance *instance;
    char *boot;
    struct loop loop;
    struct config_reload settings;
    struct state state;
    struct user_db *user_db;
    struct rpc_server *server;
    struct local_node *node;
    struct agent *agent;
    struct hook *hook;
    struct exporter *exporter;
    int64_t busy_at_ms;
    bool ticked; /* since the last step */
};

/* Reads the settings, and opens the state folder. `instance` is borrowed. On failure call
 * daemon_close all the same. */
MUST_USE int daemon_open(struct daemon *d, const struct instance *instance, struct error *err);

/* Takes up the stored jobs, and listens. */
MUST_USE int daemon_start(struct daemon *d, struct error *err);

/* After a failure the daemon must be closed. */
MUST_USE int daemon_step(struct daemon *d, struct error *err);

/* Whether daemon_step should be called again at once. */
bool daemon_has_work(const struct daemon *d);

/* Call twice a second. */
void daemon_tick(void *daemon);

/* Does those three in a loop, until it is stopped, or a private one has been idle long enough. */
MUST_USE int daemon_serve(struct daemon *d, struct error *err);

void daemon_close(struct daemon *d);

/* Takes up an edit of the settings. */
void daemon_poll_settings(struct daemon *d);
