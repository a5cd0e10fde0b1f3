/* budget.h - whether disruption budgets allow several evictions together. Pure. */
#pragma once
#include "base/json.h"

/* Takes one disruption from each of the listed `budgets` that selects a pod with these `labels`.
 * `taken` is an object that counts them from call to call. Returns the name of a budget that has
 * none left, or NULL. */
const char *kube_budgets_take(const json_t *budgets, const json_t *labels, json_t *taken);
