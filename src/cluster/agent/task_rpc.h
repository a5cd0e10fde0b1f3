/* task_rpc.h - lets a job's process on one host ask something of its process on another.
 *
 * The daemons carry both the question and the answer unread, with their attachments. A question may
 * come twice or fail as ERROR_BUSY, so it must be safe to repeat. */
#pragma once
#include "cluster/agent/agent.h"

/* Takes a job's "id", a "host" and a "question". The reply has the "answer". */
int handle_ask(struct agent *a, struct rpc *rpc, struct error *err);

/* From the job's own process: takes its "id", and the "answer" to the question with this "number",
 * if any. The reply, when there is one, has the next "question" and its "number". */
int handle_serve(struct agent *a, struct rpc *rpc, struct error *err);
