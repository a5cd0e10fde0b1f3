/* client.h - reaching the daemon, and starting a private one. */
#pragma once
#include "api/instance.h"
#include "api/message.h"
#include "base/process.h"

/* A socket to the daemon, which has been checked to be ours or root's. ERROR_CLOSED or
 * ERROR_NOT_FOUND if none is listening: the first means that one died without tidying up. */
MUST_USE int client_connect(const struct instance *instance, struct error *err);

/* As client_connect, but starts a private daemon, or waits a while for the system's. */
MUST_USE int client_reach(const struct instance *instance, struct error *err);

/* Sends `request`, as of version 1 unless it has an "api". */
MUST_USE int client_send(int socket, struct message *request, struct error *err);

/* Receives into the empty `reply`. A refusal by the daemon is a failure, and leaves `reply` filled.
 */
MUST_USE int client_receive(int socket, struct message *reply, struct error *err);

/* Waits until there is something to receive, for as long as the daemon shows that it is at work.
 * Fails with ERROR_BUSY if it is suspended, or hangs. */
MUST_USE int client_await(int socket, struct error *err);

/* Sends, awaits and receives. */
MUST_USE int client_call(int socket, struct message *request, struct message *reply,
                         struct error *err);

/* If the daemon has refused a request only for having too many clients, pauses and returns true.
 * The request should then be sent again, on a new connection. */
bool client_pause_if_told(const struct message *reply);

/* The process at the other end, or none if it cannot be seen from here. */
struct process client_daemon(int socket);
