/* budget.h - how far a host's free CPUs, or its free RAM, go towards filling its cards. */
#pragma once
#include <math.h>

#include "place/weights.h"
#include "place/workload.h"

#define BUDGET_CELLS 256

/* Zero is the budget of a resource that nobody asks for. */
struct budget {
    double per_card;       /* what the jobs on one card use, on average */
    double enough;         /* the part of a mean need that is enough */
    double cells_per_unit; /* of the resource */
    /* A remainder that only frugal tasks fit goes further than its size says, and one that no task
     * fits goes nowhere. This is how much further, by size. */
    float stretch[BUDGET_CELLS];
};

/* `churn` is as for fragmentation_settle. */
void budget_read(struct budget *budget, const struct appetite appetites[WORKLOAD_APPETITES],
                 double churn);

/* The part of a host's cards that `left` will leave unused, if filling them should take `need`.
 * `left` is INT64_MAX if it is unknown. */
static inline double budget_shortfall(const struct budget *budget, double need, int64_t left)
{
    if (need <= 0 || budget->per_card == 0 || left == INT64_MAX)
        return 0;
    double size = (double)MAX(left, 0);
    size += budget->stretch[(int)MIN(size * budget->cells_per_unit, BUDGET_CELLS - 1)];
    /* The need is only a mean, so the corner where it meets what is left is rounded. */
    double lack = budget->enough * need - size;
    double fraction =
        (lack + sqrt(lack * lack + WEIGHT_DOUBT * need * budget->per_card)) / (2 * need);
    return MIN(fraction, 1);
}
