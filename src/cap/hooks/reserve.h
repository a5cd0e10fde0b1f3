/* reserve.h - what a memory pool has taken from its card.
 *
 * Up to its release threshold a pool keeps what is freed. That is still the job's, so it stays
 * charged until it is used again or trimmed. */
#pragma once
#include "cap/hooks/budget.h"

struct reserve {
    struct cuda_pool *pool; /* NULL once it has been destroyed */
    struct budget budget;
    uint64_t threshold_bytes, live_bytes, kept_bytes;
    struct reserve *next;
};

/* Do not hold the books for these. */

/* Finds the pool's, or makes it. NULL if the host is out of memory. */
struct reserve *reserve_open(struct cuda_pool *pool, struct budget budget);

/* NULL if that pool has not been seen. */
struct reserve *reserve_find(const struct cuda_pool *pool);

/* Asks the driver what the pool still keeps, and credits the rest. */
void reserve_recount(struct reserve *reserve);

/* Has the budget's pools give up what they keep. Returns whether any kept some. */
bool reserves_trim(struct budget budget);

/* The rest need the books held. */

/* Takes `bytes` from what it keeps, and charges the rest. Says how much that rest was. */
bool reserve_take(struct reserve *reserve, uint64_t bytes, uint64_t *charged_bytes);

/* Undoes a reserve_take for which the driver gave nothing. */
void reserve_untake(struct reserve *reserve, uint64_t bytes, uint64_t charged_bytes);

/* For memory that has been freed. */
void reserve_give(struct reserve *reserve, uint64_t bytes);

/* A threshold that is lowered frees memory. So does 0 for a pool that has been destroyed. */
void reserve_set_threshold(struct reserve *reserve, uint64_t bytes);

void reserves_forget(void);
