/* tasks.h - placing a job of several tasks. Each function fills the empty `grant`, or fails. */
#pragma once
#include "place/scorer.h"

/* Fitting unlike groups together is bin packing, so the search gives up after this many tries,
 * and is not begun for a job of more tasks and cards than this. */
#define SEARCH_MAX_STEPS 20000
#define SEARCH_MAX_DEPTH 1024

/* Gives each task in turn its best place. If some task does not fit, falls back on tasks_search. */
bool tasks_place(const struct pool *pool, const struct request *request,
                 const struct scorer *scorer, struct grant *grant);

/* Finds any placement, by backtracking. */
bool tasks_search(const struct pool *pool, const struct request *request, struct grant *grant);
