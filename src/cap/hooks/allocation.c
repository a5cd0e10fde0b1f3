#include "cap/hooks/allocation.h"

#include <stdlib.h>
#include <string.h>

#include "cap/hooks/lock.h"

#define FIRST_BITS 8

static struct allocation *first_buckets[1 << FIRST_BITS];
static struct allocation **buckets = first_buckets;
static unsigned bucket_bits = FIRST_BITS;
static size_t count;
static uint64_t serial;

static size_t bucket_count(void)
{
    return (size_t)1 << bucket_bits;
}

/* The top bits of the product, since addresses are alike in their low ones. */
static struct allocation **bucket_of(uint64_t key)
{
    return &buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bucket_bits)];
}

static struct allocation **find(enum allocation_kind kind, uint64_t key)
{
    struct allocation **link = bucket_of(key);
    while (*link && ((*link)->key != key || (*link)->kind != kind))
        link = &(*link)->next;
    return link;
}

static struct allocation *unlink_at(struct allocation **link)
{
    struct allocation *allocation = *link;
    if (allocation) {
        *link = allocation->next;
        count--;
    }
    return allocation;
}

static void push(struct allocation *allocation)
{
    struct allocation **bucket = bucket_of(allocation->key);
    allocation->next = *bucket;
    *bucket = allocation;
}

/* If the larger table cannot be allocated, the chains just get longer. */
static void grow(void)
{
    size_t old_count = bucket_count();
    struct allocation **old = buckets, **fresh = calloc(2 * old_count, sizeof *fresh);
    if (!fresh)
        return;
    buckets = fresh;
    bucket_bits++;
    for (size_t i = 0; i < old_count; i++) {
        for (struct allocation *allocation = old[i], *next; allocation; allocation = next) {
            next = allocation->next;
            push(allocation);
        }
    }
    if (old != first_buckets)
        free(old);
}

static void release(struct allocation *allocation);

static void drop(struct allocation *handle, size_t references)
{
    if (!handle || (handle->references -= references))
        return;
    struct allocation **link = find(ALLOCATION_HANDLE, handle->key);
    if (*link == handle)
        unlink_at(link);
    release(handle);
}

static void release(struct allocation *allocation)
{
    if (allocation->reserve)
        reserve_give(allocation->reserve, allocation->bytes);
    else
        budget_credit(allocation->budget, allocation->bytes);
    drop(allocation->backing, 1);
    free(allocation);
}

static void file(struct allocation *allocation)
{
    /* The driver has reused this key, so the old allocation has gone. A stale handle may have just
     * been released on another thread, which will drop it. */
    struct allocation *stale = unlink_at(find(allocation->kind, allocation->key));
    if (stale && stale->kind != ALLOCATION_HANDLE)
        release(stale);
    if (++count > bucket_count())
        grow();
    push(allocation);
}

static bool charge(struct allocation *allocation)
{
    HOLD_LOCK;
    allocation->serial = serial++;
    return allocation->reserve
               ? reserve_take(allocation->reserve, allocation->bytes, &allocation->charged_bytes)
               : budget_charge(allocation->budget, allocation->bytes);
}

int allocation_begin(struct allocation plan, struct allocation **allocation)
{
    *allocation = NULL;
    if (!plan.bytes || (!plan.budget.accounts && plan.kind != ALLOCATION_MAPPING))
        return CUDA_SUCCESS;
    struct allocation *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *fresh = plan;
    if (charge(fresh) || (reserves_trim(plan.budget) && charge(fresh))) {
        *allocation = fresh;
        return CUDA_SUCCESS;
    }
    free(fresh);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

int allocation_begin_here(enum allocation_kind kind, uint64_t bytes, struct allocation **allocation)
{
    *allocation = NULL;
    struct allocation plan = {.kind = kind, .bytes = bytes};
    int status = budget_of_current_device(&plan.budget);
    if (plan.budget.accounts)
        REAL(cuCtxGetCurrent, &plan.context);
    return status == CUDA_SUCCESS ? allocation_begin(plan, allocation) : status;
}

bool allocation_resize(struct allocation *allocation, uint64_t bytes)
{
    if (!allocation || allocation->bytes == bytes)
        return true;
    HOLD_LOCK;
    if (bytes < allocation->bytes)
        budget_credit(allocation->budget, allocation->bytes - bytes);
    else if (!budget_charge(allocation->budget, bytes - allocation->bytes))
        return false;
    allocation->bytes = bytes;
    return true;
}

int allocation_settle(struct allocation *allocation, int status, uint64_t key)
{
    if (!allocation)
        return status;
    HOLD_LOCK;
    allocation->key = key;
    if (status == CUDA_SUCCESS) {
        file(allocation);
    } else if (allocation->reserve) {
        reserve_untake(allocation->reserve, allocation->bytes, allocation->charged_bytes);
        free(allocation);
    } else {
        release(allocation);
    }
    return status;
}

struct allocation *allocation_take(enum allocation_kind kind, uint64_t key)
{
    HOLD_LOCK;
    return unlink_at(find(kind, key));
}

int allocation_end(struct allocation *allocation, int status)
{
    if (!allocation)
        return status;
    HOLD_LOCK;
    if (status == CUDA_SUCCESS)
        release(allocation);
    else
        file(allocation);
    return status;
}

struct allocation *allocation_refer(uint64_t handle)
{
    HOLD_LOCK;
    struct allocation *allocation = *find(ALLOCATION_HANDLE, handle);
    if (allocation)
        allocation->references++;
    return allocation;
}

void allocation_drop(struct allocation *handle, size_t references)
{
    HOLD_LOCK;
    drop(handle, references);
}

uint64_t allocations_mark(void)
{
    HOLD_LOCK;
    return serial;
}

void allocations_end_context(const struct cuda_context *context, uint64_t mark)
{
    HOLD_LOCK;
    for (size_t i = 0; context && i < bucket_count(); i++) {
        for (struct allocation **link = &buckets[i]; *link;) {
            if ((*link)->context == context && (*link)->serial < mark)
                release(unlink_at(link));
            else
                link = &(*link)->next;
        }
    }
}

/* Nothing is freed: most children only go on to exec, and need not touch those pages. */
void allocations_forget(void)
{
    memset(first_buckets, 0, sizeof first_buckets);
    buckets = first_buckets;
    bucket_bits = FIRST_BITS;
    count = 0;
}
