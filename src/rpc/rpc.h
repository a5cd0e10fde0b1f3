/* rpc.h - a client's connection and the request on it, as a handler sees them. */
#pragma once
#include <sys/queue.h>

#include "api/message.h"
#include "base/host.h"
#include "base/process.h"
#include "job/credential.h"
#include "job/id.h"

#define RPC_ID_SIZE 40

/* Who is asking. It comes from the kernel or from a daemon of the cluster, never from the request.
 */
struct caller {
    uid_t uid;
    struct process process;       /* its start time is known only for `run` */
    bool is_admin;                /* root, the daemon's own user, or in `admin_group` */
    struct credential credential; /* none unless it called a system daemon */
    /* Of a request that makes or changes a job: for each group that this host's projects name,
     * whether the caller is in it. One is left out if the user database is slow. May be NULL. */
    json_t *groups;
    /* Empty unless another host forwarded the request. */
    char host[HOST_NAME_SIZE];
    struct label name;
};

void caller_clear(struct caller *caller);

/* What a daemon adds to a request that it forwards. */
struct forwarding {
    char id[RPC_ID_SIZE];
    /* The caller's masks name the cards of its own host, so that host has read them. */
    bool masked;
    struct strings mask, mask_notices;
    json_t *referral; /* the controller's reply, if that sent the request on to here; or NULL */
};

void forwarding_clear(struct forwarding *forwarding);

struct rpc {
    struct caller caller;
    struct forwarding forwarding;
    struct message request, reply;
    int64_t arrived_ms; /* by clock_steady_ms */

    /* Zero as each request arrives. The first two are the service's, and the rest the handler's. */
    int64_t after_scan;
    bool identified;
    size_t cursor;
    int64_t began_ms;
};

/* A handler fills rpc->reply.body and returns 0, fails with -1, or returns one of these. */
enum {
    RPC_AGAIN = 1, /* call it again after rpc_server_wake */
    RPC_ASLEEP,    /* call it again after rpc_wake */
    RPC_PUSHED,    /* there is no reply but what rpc_push sends */
    RPC_RETRY,     /* hang up, and have the client send the request again later */
};

static inline bool rpc_is_remote(const struct rpc *rpc)
{
    return *rpc->forwarding.id;
}

static inline const char *rpc_op(const struct rpc *rpc)
{
    return json_get_string(rpc->request.body, "op", "");
}

static inline bool rpc_op_is(const struct rpc *rpc, const char *op)
{
    return string_equal(rpc_op(rpc), op);
}

static inline bool rpc_flag(const struct rpc *rpc, const char *key)
{
    return json_get_bool(rpc->request.body, key);
}

/* Reads the request's "id". */
MUST_USE int rpc_job_id(const struct rpc *rpc, struct job_id *id, struct error *err);

/* Fails with the error for a request that this daemon does not serve. */
int rpc_unknown(const struct rpc *rpc, struct error *err);

/* Adds a line for the client to show on standard error. */
void rpc_notice(struct rpc *rpc, const char *format, ...) PRINTF(2, 3);

/* Sends a message at the end of this step, and takes its descriptors. */
void rpc_push(struct rpc *rpc, struct message *message);
void rpc_push_error(struct rpc *rpc, const struct error *failure);

/* Whether the server has descriptors enough to keep this connection for hours. */
bool rpc_may_linger(const struct rpc *rpc);

/* Whether earlier messages have yet to leave. */
bool rpc_is_backed_up(const struct rpc *rpc);

void rpc_wake(struct rpc *rpc);

enum rpc_close {
    RPC_HUNG_UP,   /* the client has gone */
    RPC_ABANDONED, /* the client may be there still, and will send its request again */
    RPC_SHUTDOWN,
};

struct rpc_watch;
typedef void rpc_close_fn(struct rpc_watch *watch, enum rpc_close how);

/* The only way to keep a pointer to a connection. Zero is a detached watch. */
struct rpc_watch {
    struct rpc *rpc; /* NULL once the connection has closed */
    rpc_close_fn *on_close;
    LIST_ENTRY(rpc_watch) link;
};

/* `on_close` is called with the watch already detached. */
void rpc_attach(struct rpc *rpc, struct rpc_watch *watch, rpc_close_fn *on_close);

/* Does nothing to a detached watch. Call it before the watch is freed. */
void rpc_detach(struct rpc_watch *watch);

/* The connection's watch that has this callback, or NULL. */
struct rpc_watch *rpc_find_watch(const struct rpc *rpc, rpc_close_fn *on_close);
