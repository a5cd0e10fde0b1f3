/* connection.h - what the files of this folder share. */
#pragma once
#include <event2/event.h>

#include "base/map.h"
#include "rpc/server.h"

/* What one user has taken of a daemon that all share. */
struct user_quota {
    size_t connections, bytes;
    int64_t step, step_requests, step_ms; /* what it has had in the step with this number */
};

struct connection {
    struct rpc rpc;
    struct rpc_server *server;
    struct user_quota *quota;
    LIST_HEAD(, rpc_watch) watches;

    int fd; /* -1 for a remote one, which has none of the next five */
    gid_t gid;
    struct event *readable, *writable;
    struct frame in, out;
    int64_t stalls_at_ms; /* while it owes us the rest of a request, else 0 */

    size_t bytes; /* of requests and replies that we hold for it */
    bool asking, asleep, unflushed;
    int64_t tried_at_wake; /* the server's `wakes` at the handler's last call, or UNKNOWN */
    TAILQ_ENTRY(connection) all_link, asking_link, flushing_link;
};

TAILQ_HEAD(connections, connection);

struct rpc_server {
    struct rpc_service service;
    struct connections all, asking, flushing;
    size_t count;
    struct map quotas, remote; /* by uid, and by the id of a forwarded request */
    int64_t step, wakes, answered_at_wake;
    bool has_work;

    /* Unset unless it listens. */
    struct event_base *events;
    const struct instance *instance;
    int fd;
    ino_t socket_inode;
    struct event *listening;
    int64_t accepted_ms;
    int spare_fd; /* given up to turn a client away when there is no other */
    int64_t crowding_logged_ms;
};

#define USER_MAX_BYTES (4 * MESSAGE_MAX_BYTES)

static inline struct connection *connection_of(const struct rpc *rpc)
{
    return CONTAINER_OF(rpc, struct connection, rpc);
}

struct connection *connection_new(struct rpc_server *server, int fd, uid_t uid);
void connection_close(struct connection *c, enum rpc_close how);
void connection_hold_bytes(struct connection *c, size_t bytes);
void connection_want_flush(struct connection *c);

/* Takes over `request`. */
MUST_USE int connection_take_request(struct connection *c, struct message *request,
                                     struct error *err);

/* In socket.c. */

/* Whether the connection may be kept while its request sleeps. The kernel gives out the lowest free
 * descriptor, so keeping only low ones leaves the rest for jobs and for short requests. */
bool socket_may_linger(const struct connection *c);

/* Tells the client to come again later, and hangs up. */
void socket_turn_away(struct connection *c);

void socket_tick(struct rpc_server *server);
void socket_close(struct rpc_server *server);
