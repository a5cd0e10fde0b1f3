/* client.h - reaching the daemon, and starting a private one. */
#pragma once
#include "api/instance.h"
#include "api/message.h"

/* A socket to the daemon, which has been checked to be ours or root's. ERROR_CLOSED or
 * ERROR_NOT_FOUND if none is listening: the first means that one died without tidying up. */
MUST_USE int client_connect(const struct instance *instance, struct error *err);

/* As client_connect, but starts a private daemon, or waits a while for the system's. */
MUST_USE int client_reach(const struct instance *instance, struct error *err);

/* Stamps `request` with the version, and sends it. */
MUST_USE int client_send(int socket, struct message *request, struct error *err);

/* Receives into the empty `reply`. A refusal by the daemon is a failure, and leaves `reply` filled.
 */
MUST_USE int client_receive(int socket, struct message *reply, struct error *err);
