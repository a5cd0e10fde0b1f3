/* budget.h - how many of a host's cards its free CPUs, or its free RAM, can keep busy. */
#pragma once
#include <math.h>

#include "place/weights.h"
#include "place/workload.h"

#define BUDGET_CELLS 256

/* Zero is the budget of a resource that nobody asks for. */
struct budget {
    double per_card;       /* what the jobs on one card use, on average */
    double enough;         /* the fraction of the mean need that is enough */
    double cells_per_unit; /* of the resource */
    /* A correction to the free amount, by size. A remainder that fits only small tasks serves more
     * cards than its size suggests, and a remainder that fits no task serves none. */
    float stretch[BUDGET_CELLS];
};

/* `churn` is as for fragmentation_settle. */
void budget_read(struct budget *budget, const struct appetite appetites[WORKLOAD_APPETITES],
                 double churn);

/* The fraction of a host's cards that stay unused if filling them takes `need` and only `left` is
 * free. `left` is INT64_MAX if it is unknown. */
static inline double budget_shortfall(const struct budget *budget, double need, int64_t left)
{
    if (need <= 0 || budget->per_card == 0 || left == INT64_MAX)
        return 0;
    double size = (double)MAX(left, 0);
    size += budget->stretch[(int)MIN(size * budget->cells_per_unit, BUDGET_CELLS - 1)];
    /* The need is only a mean, so smooth the function where `need` is close to `left`. */
    double lack = budget->enough * need - size;
    double fraction =
        (lack + sqrt(lack * lack + WEIGHT_DOUBT * need * budget->per_card)) / (2 * need);
    return MIN(fraction, 1);
}
