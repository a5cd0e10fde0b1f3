/* rank.h - the order among the ways to place one task. */
#pragma once
#include <stdint.h>

/* Less is better, and each field counts only when those before it tie. */
struct rank {
    int tenants;      /* jobs already on the chosen cards */
    int aversion;     /* minus the weights of the affinities that its cards meet */
    int slices;       /* among several cards */
    int64_t distance; /* minus the strength of the links among its cards */
    int unlike_pairs; /* of cards of different models */
    int mode_changes;
    double cost;     /* the policy's */
    int64_t worth;   /* of its cards */
    int64_t severed; /* the strength of their links to cards that stay idle */
};

/* Negative if `a` is better, zero if they tie. */
static inline int rank_compare(const struct rank *a, const struct rank *b)
{
    if (a->tenants != b->tenants)
        return a->tenants < b->tenants ? -1 : 1;
    if (a->aversion != b->aversion)
        return a->aversion < b->aversion ? -1 : 1;
    if (a->slices != b->slices)
        return a->slices < b->slices ? -1 : 1;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    if (a->unlike_pairs != b->unlike_pairs)
        return a->unlike_pairs < b->unlike_pairs ? -1 : 1;
    if (a->mode_changes != b->mode_changes)
        return a->mode_changes < b->mode_changes ? -1 : 1;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    if (a->worth != b->worth)
        return a->worth < b->worth ? -1 : 1;
    return (a->severed > b->severed) - (a->severed < b->severed);
}

static inline void rank_add(struct rank *sum, const struct rank *more)
{
    sum->tenants += more->tenants;
    sum->aversion += more->aversion;
    sum->slices += more->slices;
    sum->distance += more->distance;
    sum->unlike_pairs += more->unlike_pairs;
    sum->mode_changes += more->mode_changes;
    sum->cost += more->cost;
    sum->worth += more->worth;
    sum->severed += more->severed;
}
