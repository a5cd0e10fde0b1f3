/* rng.h - seeded random numbers that are the same on every machine (SplitMix64). */
#pragma once
#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* Any state is a good seed. */
struct rng {
    uint64_t state;
};

static inline uint64_t rng_next(struct rng *rng)
{
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* In [0, 1). */
static inline double rng_fraction(struct rng *rng)
{
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}

/* From 0 to `count` - 1. */
static inline size_t rng_below(struct rng *rng, size_t count)
{
    return (size_t)(rng_fraction(rng) * (double)count);
}

static inline double rng_exponential(struct rng *rng, double mean)
{
    return -mean * log1p(-rng_fraction(rng));
}
