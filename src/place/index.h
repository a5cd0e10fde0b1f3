/* index.h - the best host for a task, without scoring every host. For each shape of request that
 * recurs, the index keeps a heap of the hosts' ranks, and rescores only hosts that have changed. */
#pragma once
#include "place/scorer.h"

/* Borrows the pool. Its hosts may change, but none may be added. */
struct index *index_new(const struct pool *pool);
void index_free(struct index *index);

/* Call after each change to a host. */
void index_update(struct index *index, const struct host *host);

/* Whether index_best can be used for this ask and scorer. */
bool index_serves(const struct ask *ask, const struct scorer *scorer);

/* The best host, and among equals the first; NULL if the task fits nowhere. */
const struct host *index_best(struct index *index, struct ask *ask, const struct scorer *scorer);
