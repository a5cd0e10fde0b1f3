/* usage.h - GPU time used, fading with age. Fair share orders users by it. */
#pragma once
#include <stdint.h>

struct usage {
    double gpu_s;       /* as of `at_ms` */
    int64_t at_ms;      /* wall clock */
    int64_t held_milli; /* cards held since then, in thousandths */
};

/* Brings `usage` up to `now_ms`. A clock that has stepped back adds nothing. */
void usage_advance(struct usage *usage, int64_t now_ms, int64_t half_life_s);
