/* reserve.h - the memory that a pool holds. A pool keeps freed memory up to its release threshold;
 * that memory is still the job's, so it stays charged until it is reused or trimmed. */
#pragma once
#include "cap/hooks/budget.h"

struct reserve {
    struct cuda_pool *pool; /* NULL once it has been destroyed */
    struct budget budget;
    uint64_t threshold_bytes, live_bytes, kept_bytes;
    struct reserve *next;
};

/* Do not hold the lock for these. */

/* Finds or makes the pool's reserve. NULL if the host is out of memory. */
struct reserve *reserve_open(struct cuda_pool *pool, struct budget budget);

/* NULL if that pool has not been seen. */
struct reserve *reserve_find(const struct cuda_pool *pool);

/* Asks the driver what the pool still keeps, and credits the rest. */
void reserve_recount(struct reserve *reserve);

/* Trims the budget's pools. Returns whether any of them was keeping memory. */
bool reserves_trim(struct budget budget);

/* The rest need the lock held. */

/* Takes `bytes` from the kept memory, and charges any shortfall, which goes in *charged_bytes. */
bool reserve_take(struct reserve *reserve, uint64_t bytes, uint64_t *charged_bytes);

/* Undoes a reserve_take after the driver failed to allocate. */
void reserve_untake(struct reserve *reserve, uint64_t bytes, uint64_t charged_bytes);

/* For memory that has been freed. */
void reserve_give(struct reserve *reserve, uint64_t bytes);

/* Lowering the threshold frees memory. Pass 0 for a pool that has been destroyed. */
void reserve_set_threshold(struct reserve *reserve, uint64_t bytes);

void reserves_forget(void);
