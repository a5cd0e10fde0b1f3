/* twins.h - hosts that are built alike and have the same left. They make the same offer, and the
 * first wins the tie, so the others need not be asked. */
#pragma once
#include "place/pool_state.h"

struct twins;

struct twins *twins_new(const struct pool *pool);
void twins_free(struct twins *twins);

/* Whether an earlier twin stands for this host. */
bool twins_hidden(const struct twins *twins, const struct host *host);

/* The other hosts that a change to one affects. Either may be NULL. */
struct twins_change {
    const struct host *revealed, *hidden;
};

/* Call after each change to a host. */
struct twins_change twins_note(struct twins *twins, const struct host *host);
