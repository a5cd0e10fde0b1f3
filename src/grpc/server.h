/* server.h - serves unary and server-streaming gRPC on a Unix socket. An HTTP/2 error ends only
 * that connection, and a bad message only that call. The limits here bound the server's memory. */
#pragma once
#include <event2/event.h>

#include "grpc/message.h"

#define GRPC_MAX_CONNECTIONS 64            /* further ones wait to be accepted */
#define GRPC_MAX_ARRIVING_BYTES (16 << 20) /* of all requests that are not yet whole */

struct grpc_server;

/* Valid until grpc_call_reply, _finish or _fail ends the call, or it is cancelled. */
struct grpc_call;

/* `request` is of the method's type, and is freed on return. The call may be left open. */
typedef void grpc_handler_fn(struct grpc_call *call, const void *request, void *context);

/* A table of these ends with a NULL path. Any other path is answered GRPC_UNIMPLEMENTED. */
struct grpc_method {
    const char *path;                          /* /package.Service/Method */
    const ProtobufCMessageDescriptor *request; /* NULL if no field of it matters */
    grpc_handler_fn *handle;
};

/* Listens at `socket_path`, for this user and root, replacing any socket. Borrows `methods`. */
struct grpc_server *grpc_server_new(struct event_base *base, const char *socket_path,
                                    const struct grpc_method *methods, void *context,
                                    struct error *err);

/* Waits briefly for the clients to read their last replies and hang up. Call it only once the event
 * loop has ended, and then free the server. */
void grpc_server_linger(struct grpc_server *server);

/* Sends what can be sent at once, cancels the open calls, and removes the socket unless another has
 * taken its place. Not from inside a handler or a cancel function. */
void grpc_server_free(struct grpc_server *server);

/* grpc_call_update on every open call of the method at `path`. Returns how many there were. */
size_t grpc_server_update(struct grpc_server *server, const char *path,
                          const ProtobufCMessage *message);

/* Called from the event loop if something other than the handler ends an open call: the peer
 * cancels or disconnects, the deadline passes, or an update is too big. The call is already
 * invalid. A handler that keeps a call after it returns must set this. */
typedef void grpc_cancel_fn(const struct grpc_status *why, void *context);
void grpc_call_on_cancel(struct grpc_call *call, grpc_cancel_fn *on_cancel, void *context);

/* Sends a stream's next message, a whole state. At most two are queued: a slow peer skips some. */
void grpc_call_update(struct grpc_call *call, const ProtobufCMessage *message);

/* Each of these ends the call. A NULL message is one with no fields. */
void grpc_call_reply(struct grpc_call *call, const ProtobufCMessage *message);
void grpc_call_finish(struct grpc_call *call, const struct grpc_status *status);
void grpc_call_fail(struct grpc_call *call, const struct error *err);
