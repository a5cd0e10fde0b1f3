#include "cap/hooks/holding.h"

#include <stdlib.h>
#include <string.h>

#include "cap/hooks/books.h"

#define FIRST_BITS 8

static struct holding *first_buckets[1 << FIRST_BITS];
static struct holding **buckets = first_buckets;
static unsigned bucket_bits = FIRST_BITS;
static size_t count;
static uint64_t serial;

static size_t bucket_count(void)
{
    return (size_t)1 << bucket_bits;
}

/* The top bits of the product, since addresses are alike in their low ones. */
static struct holding **bucket_of(uint64_t key)
{
    return &buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bucket_bits)];
}

static struct holding **find(enum holding_kind kind, uint64_t key)
{
    struct holding **link = bucket_of(key);
    while (*link && ((*link)->key != key || (*link)->kind != kind))
        link = &(*link)->next;
    return link;
}

static struct holding *unlink_at(struct holding **link)
{
    struct holding *holding = *link;
    if (holding) {
        *link = holding->next;
        count--;
    }
    return holding;
}

static void push(struct holding *holding)
{
    struct holding **bucket = bucket_of(holding->key);
    holding->next = *bucket;
    *bucket = holding;
}

/* With no memory for that, the chains only get longer. */
static void grow(void)
{
    size_t old_count = bucket_count();
    struct holding **old = buckets, **fresh = calloc(2 * old_count, sizeof *fresh);
    if (!fresh)
        return;
    buckets = fresh;
    bucket_bits++;
    for (size_t i = 0; i < old_count; i++) {
        for (struct holding *holding = old[i], *next; holding; holding = next) {
            next = holding->next;
            push(holding);
        }
    }
    if (old != first_buckets)
        free(old);
}

static void release(struct holding *holding);

static void drop(struct holding *handle, size_t references)
{
    if (!handle || (handle->references -= references))
        return;
    struct holding **link = find(HOLDING_HANDLE, handle->key);
    if (*link == handle)
        unlink_at(link);
    release(handle);
}

static void release(struct holding *holding)
{
    if (holding->reserve)
        reserve_give(holding->reserve, holding->bytes);
    else
        budget_credit(holding->budget, holding->bytes);
    drop(holding->backing, 1);
    free(holding);
}

static void file(struct holding *holding)
{
    /* The driver has given this key anew, so its last owner has gone. A handle may have just been
     * released on another thread, which will drop it. */
    struct holding *stale = unlink_at(find(holding->kind, holding->key));
    if (stale && stale->kind != HOLDING_HANDLE)
        release(stale);
    if (++count > bucket_count())
        grow();
    push(holding);
}

static bool charge(struct holding *holding)
{
    HOLD_BOOKS;
    holding->serial = serial++;
    return holding->reserve
               ? reserve_take(holding->reserve, holding->bytes, &holding->charged_bytes)
               : budget_charge(holding->budget, holding->bytes);
}

int holding_begin(struct holding plan, struct holding **holding)
{
    *holding = NULL;
    if (!plan.bytes || (!plan.budget.accounts && plan.kind != HOLDING_MAPPING))
        return CUDA_SUCCESS;
    struct holding *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *fresh = plan;
    if (charge(fresh) || (reserves_trim(plan.budget) && charge(fresh))) {
        *holding = fresh;
        return CUDA_SUCCESS;
    }
    free(fresh);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

int holding_begin_here(enum holding_kind kind, uint64_t bytes, struct holding **holding)
{
    *holding = NULL;
    struct holding plan = {.kind = kind, .bytes = bytes};
    int status = budget_of_current_device(&plan.budget);
    if (plan.budget.accounts)
        REAL(cuCtxGetCurrent, &plan.context);
    return status == CUDA_SUCCESS ? holding_begin(plan, holding) : status;
}

bool holding_resize(struct holding *holding, uint64_t bytes)
{
    if (!holding || holding->bytes == bytes)
        return true;
    HOLD_BOOKS;
    if (bytes < holding->bytes)
        budget_credit(holding->budget, holding->bytes - bytes);
    else if (!budget_charge(holding->budget, bytes - holding->bytes))
        return false;
    holding->bytes = bytes;
    return true;
}

int holding_settle(struct holding *holding, int status, uint64_t key)
{
    if (!holding)
        return status;
    HOLD_BOOKS;
    holding->key = key;
    if (status == CUDA_SUCCESS) {
        file(holding);
    } else if (holding->reserve) {
        reserve_untake(holding->reserve, holding->bytes, holding->charged_bytes);
        free(holding);
    } else {
        release(holding);
    }
    return status;
}

struct holding *holding_take(enum holding_kind kind, uint64_t key)
{
    HOLD_BOOKS;
    return unlink_at(find(kind, key));
}

int holding_end(struct holding *holding, int status)
{
    if (!holding)
        return status;
    HOLD_BOOKS;
    if (status == CUDA_SUCCESS)
        release(holding);
    else
        file(holding);
    return status;
}

struct holding *holding_refer(uint64_t handle)
{
    HOLD_BOOKS;
    struct holding *holding = *find(HOLDING_HANDLE, handle);
    if (holding)
        holding->references++;
    return holding;
}

void holding_drop(struct holding *handle, size_t references)
{
    HOLD_BOOKS;
    drop(handle, references);
}

uint64_t holdings_mark(void)
{
    HOLD_BOOKS;
    return serial;
}

void holdings_end_context(const struct cuda_context *context, uint64_t mark)
{
    HOLD_BOOKS;
    for (size_t i = 0; context && i < bucket_count(); i++) {
        for (struct holding **link = &buckets[i]; *link;) {
            if ((*link)->context == context && (*link)->serial < mark)
                release(unlink_at(link));
            else
                link = &(*link)->next;
        }
    }
}

/* Nothing is freed: most children only go on to exec, and need not touch those pages. */
void holdings_forget(void)
{
    memset(first_buckets, 0, sizeof first_buckets);
    buckets = first_buckets;
    bucket_bits = FIRST_BITS;
    count = 0;
}
