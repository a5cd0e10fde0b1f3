/* place.h - which cards a request gets. Pure: no I/O, clock or globals. */
#pragma once
#include "place/pool.h"

/* What the `auto` policy has learnt from past requests. It outlives any one pool. */
struct workload;

struct workload *workload_new(void);
void workload_free(struct workload *workload);

/* Call once for each request as it arrives, however often it is then tried. */
void workload_observe(struct workload *workload, const struct request *request);

/* Fills the empty `grant` with the best choice under the request's policy, or returns false if
 * nothing fits now. It charges nothing. `workload` may be NULL. */
bool place(struct pool *pool, const struct workload *workload, const struct request *request,
           struct grant *grant);

/* Whether place would succeed. */
bool place_fits(const struct pool *pool, const struct request *request);
