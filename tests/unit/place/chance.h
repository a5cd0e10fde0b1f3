/* chance.h - seeded clusters and requests that use every feature, small enough for brute force. */
#pragma once
#include "fixture.h"
#include "replay/rng.h"

static inline int roll(struct rng *rng, int sides)
{
    return (int)rng_below(rng, (size_t)sides);
}

#define PICK(rng, type, ...) \
    ((type[]){__VA_ARGS__}[rng_below((rng), sizeof((type[]){__VA_ARGS__}) / sizeof(type))])

/* Adds a host of up to `max_cards` cards: unlike, sliced, sick, in odd modes and linked anyhow. */
void chance_node(struct rig *rig, struct rng *rng, int max_cards);

/* One task, or unless `one_task` up to three groups of up to three. */
struct request *chance_request(struct rng *rng, bool one_task);
