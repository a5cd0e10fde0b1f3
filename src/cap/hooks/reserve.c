#include "cap/hooks/reserve.h"

#include <stdlib.h>

#include "cap/hooks/lock.h"

/* Reserves are never freed or unlinked, so a pointer to one stays valid without the lock. */
static struct reserve *_Atomic first;

static struct reserve *find(const struct cuda_pool *pool)
{
    struct reserve *reserve = first;
    while (reserve && (reserve->pool != pool || (!pool && reserve->live_bytes)))
        reserve = reserve->next;
    return reserve;
}

struct reserve *reserve_find(const struct cuda_pool *pool)
{
    HOLD_LOCK;
    return pool ? find(pool) : NULL;
}

struct reserve *reserve_open(struct cuda_pool *pool, struct budget budget)
{
    HOLD_LOCK;
    struct reserve *reserve = find(pool);
    if (reserve)
        return reserve;
    /* Reuse the reserve of a destroyed pool, once its last allocation has been freed. */
    if (!(reserve = find(NULL))) {
        if (!(reserve = calloc(1, sizeof *reserve)))
            return NULL;
        reserve->next = first;
        first = reserve;
    }
    reserve->pool = pool;
    reserve->budget = budget;
    return reserve;
}

static void shrink_to(struct reserve *reserve, uint64_t total_bytes)
{
    uint64_t kept_bytes =
        MIN(reserve->kept_bytes, total_bytes - MIN(total_bytes, reserve->live_bytes));
    budget_credit(reserve->budget, reserve->kept_bytes - kept_bytes);
    reserve->kept_bytes = kept_bytes;
}

/* The reserve's pool, or NULL unless it keeps memory that is charged to one of these accounts. */
static struct cuda_pool *pool_if_keeping(const struct reserve *reserve, uint64_t accounts)
{
    HOLD_LOCK;
    return reserve->kept_bytes && (reserve->budget.accounts & accounts) ? reserve->pool : NULL;
}

void reserve_recount(struct reserve *reserve)
{
    struct cuda_pool *pool = pool_if_keeping(reserve, UINT64_MAX);
    uint64_t bytes = 0;
    if (!pool || REAL(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes))
        return;
    HOLD_LOCK;
    shrink_to(reserve, bytes);
}

bool reserves_trim(struct budget budget)
{
    bool any = false;
    for (struct reserve *reserve = first; reserve; reserve = reserve->next) {
        struct cuda_pool *pool = pool_if_keeping(reserve, budget.accounts);
        if (!pool)
            continue;
        REAL(cuMemPoolTrimTo, pool, 0);
        reserve_recount(reserve);
        any = true;
    }
    return any;
}

bool reserve_take(struct reserve *reserve, uint64_t bytes, uint64_t *charged_bytes)
{
    *charged_bytes = bytes - MIN(bytes, reserve->kept_bytes);
    if (!budget_charge(reserve->budget, *charged_bytes))
        return false;
    reserve->kept_bytes -= bytes - *charged_bytes;
    reserve->live_bytes += bytes;
    return true;
}

void reserve_untake(struct reserve *reserve, uint64_t bytes, uint64_t charged_bytes)
{
    budget_credit(reserve->budget, charged_bytes);
    reserve->kept_bytes += bytes - charged_bytes;
    reserve->live_bytes -= bytes;
}

void reserve_give(struct reserve *reserve, uint64_t bytes)
{
    reserve->live_bytes -= bytes;
    reserve->kept_bytes += bytes;
    shrink_to(reserve, reserve->threshold_bytes);
}

void reserve_set_threshold(struct reserve *reserve, uint64_t bytes)
{
    reserve->threshold_bytes = bytes;
    shrink_to(reserve, bytes);
}

void reserves_forget(void)
{
    first = NULL;
}
