/* sets.h - the best set of several cards on one host. */
#pragma once
#include "place/fit.h"
#include "place/rank.h"

/* Up to this many candidates, every set is tried. Beyond that, a set is grown greedily from each
 * candidate. That finds a set if there is one, and the best set if the links form a hierarchy. */
#define SETS_EXACT_CANDIDATES 16

/* Moves the best `ask->group->gpus` of the candidates to the front, in their order, and sets *rank.
 * own[i] is the rank that candidate i has by itself. False if no set is allowed. */
bool sets_choose(const struct ask *ask, const struct host *host, struct candidate *candidates,
                 const struct rank *own, size_t count, struct rank *rank);

/* Whether one task may have both candidates. */
bool sets_compatible(const struct ask *ask, const struct candidate *a, const struct candidate *b);

/* Whether NVLink leads from each of these cards to every other, directly or through the others. */
bool sets_connected(const struct host *host, const struct candidate *cards, size_t count);
