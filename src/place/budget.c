#include "place/budget.h"

#define CELLS_PER_CARD 32

void budget_read(struct budget *budget, const struct appetite appetites[WORKLOAD_APPETITES],
                 double churn)
{
    const struct appetite *seen[WORKLOAD_APPETITES];
    size_t count = 0;
    double amount = 0, demand = 0;
    for (size_t i = 0; i < WORKLOAD_APPETITES; i++) {
        if (appetites[i].tasks > 0)
            seen[count++] = &appetites[i];
        amount += appetites[i].amount;
        demand += appetites[i].demand;
    }
    *budget = (struct budget){0};
    if (amount <= 0)
        return;
    budget->enough = WEIGHT_ENOUGH + churn * (WEIGHT_CHURN_ENOUGH - WEIGHT_ENOUGH);
    budget->per_card = amount / demand;
    budget->cells_per_unit = CELLS_PER_CARD / budget->per_card;

    int cells[WORKLOAD_APPETITES];
    for (size_t i = 0; i < count; i++) {
        double size = seen[i]->amount / seen[i]->tasks * budget->cells_per_unit;
        cells[i] = (int)MIN(MAX(size + 0.5, 1), BUDGET_CELLS);
    }
    /* How many cards each remainder can serve: the mean, over the tasks that fit it, of the task's
     * cards plus the cards that the rest of the remainder can serve. */
    double cards[BUDGET_CELLS], most = 0;
    for (int left = 0; left < BUDGET_CELLS; left++) {
        double weight = WEIGHT_NO_MORE_TASKS * demand, sum = 0;
        for (size_t i = 0; i < count && cells[i] <= left; i++) {
            weight += seen[i]->tasks;
            sum += seen[i]->demand + seen[i]->tasks * cards[left - cells[i]];
        }
        cards[left] = sum / weight;
        /* More is never worth less, or wasting some would look like a gain. */
        most = MAX(most, cards[left]);
        budget->stretch[left] = (float)((most - (double)left / CELLS_PER_CARD) * budget->per_card);
    }
}
