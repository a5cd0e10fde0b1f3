/* place.h - which cards a request gets. Pure: no I/O, clock or globals. */
#pragma once
#include "place/pool.h"

/* What the `auto` policy has learnt of the requests that come. It outlives any one pool. */
struct mix;

struct mix *mix_new(void);
void mix_free(struct mix *mix);

/* Call once for each request as it arrives, however often it is then tried. */
void mix_observe(struct mix *mix, const struct request *request);

/* Fills the empty `grant` with the best choice under the request's policy, or returns false if
 * nothing fits now. It charges nothing. `mix` may be NULL. */
bool place(struct pool *pool, const struct mix *mix, const struct request *request,
           struct grant *grant);

/* Whether place would succeed. */
bool place_fits(const struct pool *pool, const struct request *request);
