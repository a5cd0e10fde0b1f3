/* relay.h - passing a client's request to the head, or to another host, and its answer back.
 *
 * An errand is sent again to each new head, marked "resent", as a client would to a new daemon. */
#pragma once
#include "base/process.h"
#include "daemon/member/member.h"

/* For an operation to return, and call again until it is 0 and call->reply is filled. It gives up,
 * as ERROR_BUSY, when the cluster has been away for a few seconds. */
MUST_USE int relay_ask(struct call *call, const char *host, struct error *err);

/* Asks the head, and waits as long as it takes. */
MUST_USE int relay_wait(struct call *call, struct error *err);

/* For `run`: all that the head says is pushed to the client, until its part arrives. */
MUST_USE int relay_run(struct call *call, struct error *err);

/* The call of this waiting `gpulot run`, or NULL. From now on it is known as job `id`. */
struct call *relay_find_run(struct daemon *d, struct process client, struct job_id id);

/* Ends the call's errand, if it has one. With relay_drop, the other end is told. */
void relay_finish(struct call *call);
void relay_drop(struct call *call);

void relay_take_reply(struct daemon *d, struct message *letter);
void relay_send_all_again(struct daemon *d);
void relay_tick(struct daemon *d);
