#include "queue/usage.h"

#include <math.h>

void usage_advance(struct usage *usage, int64_t now_ms, int64_t half_life_s)
{
    if (now_ms > usage->at_ms) {
        /* Usage tends to the level at which what fades equals what is added. */
        double lifetime_s = (double)half_life_s / M_LN2;
        double level_gpu_s = (double)usage->held_milli / 1000 * lifetime_s;
        double elapsed_s = (double)(now_ms - usage->at_ms) / 1000;
        usage->gpu_s += (usage->gpu_s - level_gpu_s) * expm1(-elapsed_s / lifetime_s);
    }
    usage->at_ms = now_ms;
}
