/* server.h - the daemon's callers: whose turn it is to be answered, and their bounds. A caller is
 * at the socket, or is a far one, at the socket of another host of the cluster. */
#pragma once
#include <sys/socket.h>

#include "api/message.h"
#include "daemon/daemon.h"

/* One connection, and the request on it that is being answered. */
struct call {
    struct daemon *daemon;
    struct ucred peer; /* from the kernel, never from the request */
    int fd;            /* -1 for a far one */
    json_t *envelope;  /* of a far one: the letter that brought it, from a daemon that we trust */
    struct errand *errand; /* while its request has been passed on to the cluster */
    struct message request, reply;
    struct submission *foreground; /* the `gpulot run` that is at the other end, or NULL */

    /* For an operation that returns CALL_AGAIN to keep its place. Zero at first. */
    size_t cursor;
    int64_t began_ms;
    int64_t arrived_ms;
};

/* An operation fills call->reply.body and returns 0, fails with -1, or returns one of these. */
enum {
    CALL_AGAIN = 1, /* call it again when something has changed */
    CALL_PUSHED,    /* it has no reply but what call_push sends */
};
typedef int operation_fn(struct call *call, struct error *err);

/* Sends a message at the end of this step, and takes its descriptors. */
void call_push(struct call *call, struct message *message);

/* Whether earlier messages have yet to leave. */
bool call_is_backed_up(const struct call *call);

/* Adds a line for the client to show on standard error. */
void call_notice(struct call *call, const char *format, ...) PRINTF(2, 3);

struct server *server_new(struct daemon *d);
MUST_USE int server_listen(struct server *server, struct error *err);
void server_close(struct server *server);

/* Takes a "call" or a "hangup" letter. A call that comes again replaces the first. */
void server_take_letter(struct server *server, struct message *letter);

/* The far call with this ticket, or NULL. */
struct call *server_far_call(const struct server *server, const char *ticket);

/* Drops the far calls from a host, which will send again those that still stand. */
void server_forget_host(struct server *server, const char *host);

/* Whether another daemon answers on the instance's socket. */
bool server_is_running(const struct instance *instance);

/* Answers what can be answered, a few requests for each user. */
void server_answer(struct server *server);

/* Whether server_answer left some that it could have answered. */
bool server_has_work(const struct server *server);

void server_flush(struct server *server);

/* Drops connections that have stalled, and makes the socket again if it was removed. */
void server_tick(struct server *server);
size_t server_connection_count(const struct server *server);
