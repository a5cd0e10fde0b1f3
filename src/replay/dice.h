/* dice.h - seeded random numbers that are the same on every machine (SplitMix64). */
#pragma once
#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* Any state is a good seed. */
struct dice {
    uint64_t state;
};

static inline uint64_t dice_roll(struct dice *dice)
{
    uint64_t bits = dice->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* From 0 up to, but not, 1. */
static inline double dice_fraction(struct dice *dice)
{
    return (double)(dice_roll(dice) >> 11) * 0x1p-53;
}

/* From 0 to `count` - 1. */
static inline size_t dice_below(struct dice *dice, size_t count)
{
    return (size_t)(dice_fraction(dice) * (double)count);
}

static inline double dice_exponential(struct dice *dice, double mean)
{
    return -mean * log1p(-dice_fraction(dice));
}
