/* equivalence.h - classes of hosts with the same hardware and the same free resources. They rank
 * the same and the first wins the tie, so only the first needs scoring. */
#pragma once
#include "place/pool_state.h"

struct equivalence;

struct equivalence *equivalence_new(const struct pool *pool);
void equivalence_free(struct equivalence *equiv);

/* Whether an earlier host of the same class stands for this host. */
bool equivalence_hides(const struct equivalence *equiv, const struct host *host);

/* The other hosts that a change to one affects. Either may be NULL. */
struct equivalence_change {
    const struct host *revealed, *hidden;
};

/* Call after each change to a host. */
struct equivalence_change equivalence_update(struct equivalence *equiv, const struct host *host);
