/* orphans.h - jobs that a host has run, and whose launch the database has lost.
 *
 * Where the database still has the job, the attempt is taken up again. Any other goes on to its end
 * outside the queue: it keeps its cards, and can be cancelled. */
#pragma once
#include "cluster/controller/controller.h"

/* For a status whose token no job has. Returns false unless its launch is a lost one. Afterwards
 * some job may have the token. */
bool orphans_take_status(struct controller *c, const char *host, const struct node_status *status);

void orphans_forget_host(struct controller *c, const char *host);
void orphans_charge(const struct controller *c, struct pool *pool);

/* Returns 1 if the request's "id" names such a job, which is then told to stop; else 0, or -1. */
MUST_USE int orphans_cancel(struct controller *c, const struct rpc *rpc, struct error *err);

/* Adds a notice that names those which run. */
void orphans_tell(const struct controller *c, struct rpc *rpc);

void orphans_free(struct controller *c);
