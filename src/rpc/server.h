/* server.h - holds the connections, and decides whose request is answered next.
 *
 * A local client is at the daemon's socket. A remote one is at the socket of another host of the
 * cluster, whose daemon has forwarded its request. */
#pragma once
#include "api/instance.h"
#include "rpc/rpc.h"

struct event_base;

struct rpc_service {
    /* As a request arrives. A failure closes the connection. May be NULL. */
    int (*accept)(void *context, struct rpc *rpc, struct error *err);
    /* Whether all that `handle` needs is there. Asked at each step. May be NULL. */
    bool (*is_ready)(void *context, struct rpc *rpc);
    int (*handle)(void *context, struct rpc *rpc, struct error *err);
    /* Sends a message to a remote client. */
    void (*reply_remote)(void *context, const struct rpc *rpc, const struct message *message);
    void *context;
};

struct rpc_server *rpc_server_new(struct rpc_service service);

/* Closes every connection, so call it before whatever watches them is freed. */
void rpc_server_free(struct rpc_server *server);

/* `instance` is borrowed. */
MUST_USE int rpc_server_listen(struct rpc_server *server, struct event_base *events,
                               const struct instance *instance, struct error *err);

/* Takes a forwarded request, and takes over what the three arguments own. One that comes again
 * replaces the first. */
void rpc_server_take_remote(struct rpc_server *server, struct caller *caller,
                            struct forwarding *forwarding, struct message *request);

/* NULL if there is none with this id. */
struct rpc *rpc_server_find_remote(const struct rpc_server *server, const char *id);
void rpc_server_hang_up_remote(struct rpc_server *server, const char *id);

/* Drops the requests from a host without cancelling their jobs. The host will resend them. */
void rpc_server_abandon_host(struct rpc_server *server, const char *host);

/* Says that something has changed: handlers that returned RPC_AGAIN are called again, and the loop
 * takes another step before it sleeps. */
void rpc_server_wake(struct rpc_server *server);

/* Answers what can be answered, a few requests for each user. */
void rpc_server_answer(struct rpc_server *server);

/* Whether rpc_server_answer should be called again at once. */
bool rpc_server_has_work(const struct rpc_server *server);

/* Sends what has been pushed. */
void rpc_server_flush(struct rpc_server *server);

/* Drops connections that have stalled, and makes the socket again if it was removed. */
void rpc_server_tick(struct rpc_server *server);

/* When it last had a connection, by clock_steady_ms. */
int64_t rpc_server_busy_ms(const struct rpc_server *server);
