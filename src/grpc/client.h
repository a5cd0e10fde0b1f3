/* client.h - gRPC calls to a Unix socket. Each has its own connection, so the peer may restart. */
#pragma once
#include <event2/event.h>

#include "grpc/message.h"

/* Valid until its done function is called, or it is cancelled. */
struct grpc_client_call;

/* Both are called from the event loop, and borrow their arguments. An update function may cancel
 * its call. `reply` is NULL for a stream, on failure, and when the plan has no reply type. */
typedef void grpc_update_fn(const void *message, void *context);
typedef void grpc_done_fn(const struct grpc_status *status, const void *reply, void *context);

struct grpc_plan {
    const char *socket_path;
    const char *path;                        /* /package.Service/Method */
    const ProtobufCMessage *request;         /* NULL for one with no fields */
    const ProtobufCMessageDescriptor *reply; /* NULL if no field of it matters */
    int64_t timeout_ms;        /* for the whole call, and told to the peer; 0 is none */
    grpc_update_fn *on_update; /* set only if the answer is a stream */
    grpc_done_fn *on_done;
    void *context;
};

/* Copies `plan`. Every failure, even an absent peer, goes to the done function. */
struct grpc_client_call *grpc_client_start(struct event_base *base, const struct grpc_plan *plan);

/* Cancels the call, and makes no callback. Accepts NULL. */
void grpc_client_cancel(struct grpc_client_call *call);
