/* chance.h - seeded clusters and requests that use every feature, small enough for brute force. */
#pragma once
#include "fixture.h"
#include "replay/dice.h"

static inline int roll(struct dice *dice, int sides)
{
    return (int)dice_below(dice, (size_t)sides);
}

#define PICK(dice, type, ...) \
    ((type[]){__VA_ARGS__}[dice_below((dice), sizeof((type[]){__VA_ARGS__}) / sizeof(type))])

/* Adds a host of up to `max_cards` cards: unlike, sliced, sick, in odd modes and linked anyhow. */
void chance_node(struct rig *rig, struct dice *dice, int max_cards);

/* One task, or unless `one_task` up to three groups of up to three. */
struct request *chance_request(struct dice *dice, bool one_task);
