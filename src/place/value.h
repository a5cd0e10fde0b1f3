/* value.h - the `auto` policy (docs/placement.md). A host's value is the GPU capacity that it can
 * still be expected to grant, and a task goes where it lowers that value least. */
#pragma once
#include "place/scorer.h"

/* The pool's cache for this policy: the forecast, and each host's value under it. */
struct valuer;

/* Remakes the pool's forecast, unless the last one is recent enough. */
struct scorer scorer_auto(struct pool *pool, const struct workload *workload);

void valuer_free(struct valuer *valuer);
