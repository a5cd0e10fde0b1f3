/* session.h - one command's conversation with the daemon, which may be replaced in the middle. */
#pragma once
#include "api/client.h"

struct session {
    struct instance instance;
    int socket; /* -1 until it is first needed */
    bool quiet;
};

/* Says so if the machine is simulated. Call session_close even if it fails. */
MUST_USE int session_open(struct session *session, struct error *err);

/* For a caller whose standard error is parsed with its output: it shows no notices. */
MUST_USE int session_open_quietly(struct session *session, struct error *err);
void session_close(struct session *session);

/* Sends `request`, reaching a daemon first if need be. */
MUST_USE int session_send(struct session *session, struct message *request, struct error *err);

/* Receives into `reply`, which it empties first, and shows any notices. If the daemon goes away it
 * sends `request` again, marked "resent", to the next. If the daemon does not answer, it says so;
 * then a request that waits for jobs goes on waiting, and any other fails. */
MUST_USE int session_receive(struct session *session, struct message *request,
                             struct message *reply, struct error *err);

/* Both of the above. */
MUST_USE int session_exchange(struct session *session, struct message *request,
                              struct message *reply, struct error *err);

/* As session_exchange, for bodies alone. It takes over `body`, and the caller owns the result. */
json_t *session_ask(struct session *session, json_t *body, struct error *err);

/* Visits each job of the `jobs` operation in order of id, and keeps only a page of them in memory.
 * It takes over `filter`, the request's body. */
MUST_USE int session_each_job(struct session *session, json_t *filter,
                              void (*visit)(json_t *job, void *context), void *context,
                              struct error *err);

/* The same jobs as one array, for a filter that matches few. */
json_t *session_jobs(struct session *session, json_t *filter, struct error *err);
