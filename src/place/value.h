/* value.h - the `auto` policy. docs/placement.md explains it.
 *
 * A host's value is the GPU capacity that it can still be expected to hand out, and a task goes
 * where it lowers that least. */
#pragma once
#include "place/scorer.h"

/* What a pool keeps for the policy: its forecast, and each host's value under that. */
struct valuer;

/* Reads the mix anew, unless the pool's last reading is recent enough. */
struct scorer scorer_auto(struct pool *pool, const struct workload *workload);

void valuer_free(struct valuer *valuer);
