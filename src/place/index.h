/* index.h - the best host for a task, without scoring every host.
 *
 * For each shape of request that comes more than once it keeps a heap of the hosts' offers, and
 * asks again only the hosts that have changed since that shape last came. */
#pragma once
#include "place/scorer.h"

/* It borrows the pool, whose hosts may change but not be added to. */
struct index *index_new(const struct pool *pool);
void index_free(struct index *index);

/* Call after each change to a host. */
void index_update(struct index *index, const struct host *host);

/* Whether index_best can answer for these. */
bool index_serves(const struct ask *ask, const struct scorer *scorer);

/* The host with the best offer, and among equals the first; NULL if the task fits nowhere. */
const struct host *index_best(struct index *index, struct ask *ask, const struct scorer *scorer);
