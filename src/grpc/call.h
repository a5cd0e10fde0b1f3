/* call.h - the server's internals: server.c keeps the connections, and call.c the calls on each. */
#pragma once
#include <sys/queue.h>

#include "grpc/server.h"
#include "grpc/wire.h"

/* What all of a server's calls have in common. */
struct service {
    struct event_base *base;
    const struct grpc_method *methods;
    void *context;
    size_t arriving_bytes;
};

struct connection {
    struct wire wire;
    struct service *service;
    LIST_HEAD(, grpc_call) calls;
    struct grpc_server *server;
    LIST_ENTRY(connection) siblings;
};

/* The callbacks that turn a connection's streams into calls. The caller sets `on_end`. */
struct wire_role calls_role(void);

/* As grpc_server_update, for one connection. */
size_t calls_update(struct connection *connection, const char *path,
                    const ProtobufCMessage *message);

/* Closes the wire, and cancels and frees every call on it. */
void calls_close(struct connection *connection, const char *why);
