/* foreground.h - the `gpulot run` at the other end of a foreground job, while that job waits. */
#pragma once
#include "manager/manager.h"

/* Makes the connection the submission's own. If it closes while the job waits, the job is
 * cancelled. */
void foreground_attach(struct submission *submission, struct rpc *rpc);

/* The submission whose client is on this connection, or NULL. */
struct submission *foreground_of(const struct rpc *rpc);

/* Gives a client that was waiting at an earlier daemon its job again. False if it has none. */
bool foreground_reattach(struct manager *m, struct rpc *rpc);

/* Sends the client, if there is one, this failure, and detaches it. */
void foreground_refuse(struct submission *submission, const struct error *failure);

void foreground_set_suspended(struct submission *submission, bool suspended);

/* Cancels the waiting jobs whose clients have gone, and notices those that were resumed. */
void foreground_check_clients(struct manager *m);

/* Whether a client has yet to be told why it waits. */
bool foreground_has_new_client(const struct manager *m);

/* A client hears at once that it must wait, and of a new reason only after a deep pass. */
void foreground_tell_reasons(struct manager *m);
