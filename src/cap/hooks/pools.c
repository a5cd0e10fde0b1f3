/* Memory pools. The driver does not report a pool's card, so we record it from each call. */
#include "cap/hooks/lock.h"
#include "cap/hooks/reserve.h"

/* A managed pool that names no card is not tracked, and so is charged to each stream's card. */
static void track_pool(struct cuda_pool *pool, struct cuda_location location, int type)
{
    struct budget budget;
    bool anywhere =
        type == CU_MEM_ALLOCATION_TYPE_MANAGED && location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    if (budgets_exist() && !anywhere && budget_of_location(location, &budget) == CUDA_SUCCESS)
        reserve_open(pool, budget);
}

static int track_device_pool(int status, struct cuda_pool *const *pool, int device)
{
    if (!status)
        track_pool(*pool, (struct cuda_location){CU_MEM_LOCATION_TYPE_DEVICE, device}, 0);
    return status;
}

int cuDeviceGetMemPool(struct cuda_pool **pool, int device)
{
    return track_device_pool(REAL(cuDeviceGetMemPool, pool, device), pool, device);
}

int cuDeviceGetDefaultMemPool(struct cuda_pool **pool, int device)
{
    return track_device_pool(REAL(cuDeviceGetDefaultMemPool, pool, device), pool, device);
}

int cuMemGetMemPool(struct cuda_pool **pool, struct cuda_location *location, int type)
{
    int status = REAL(cuMemGetMemPool, pool, location, type);
    if (!status && location)
        track_pool(*pool, *location, type);
    return status;
}

int cuMemGetDefaultMemPool(struct cuda_pool **pool, struct cuda_location *location, int type)
{
    int status = REAL(cuMemGetDefaultMemPool, pool, location, type);
    if (!status && location)
        track_pool(*pool, *location, type);
    return status;
}

int cuMemPoolCreate(struct cuda_pool **pool, const struct cuda_properties *properties)
{
    int status = REAL(cuMemPoolCreate, pool, properties);
    if (!status)
        track_pool(*pool, properties->location, properties->type);
    return status;
}

/* Allocations that are still out keep their charge until they are freed. */
int cuMemPoolDestroy(struct cuda_pool *pool)
{
    struct reserve *reserve = reserve_find(pool);
    int status = REAL(cuMemPoolDestroy, pool);
    if (!status && reserve) {
        HOLD_LOCK;
        reserve_set_threshold(reserve, 0);
        reserve->pool = NULL;
    }
    return status;
}

int cuMemPoolSetAttribute(struct cuda_pool *pool, int attribute, void *value)
{
    struct reserve *reserve = reserve_find(pool);
    int status = REAL(cuMemPoolSetAttribute, pool, attribute, value);
    if (!status && reserve && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        HOLD_LOCK;
        reserve_set_threshold(reserve, *(const uint64_t *)value);
    }
    return status;
}

int cuMemPoolTrimTo(struct cuda_pool *pool, size_t keep_bytes)
{
    struct reserve *reserve = reserve_find(pool);
    int status = REAL(cuMemPoolTrimTo, pool, keep_bytes);
    if (!status && reserve)
        reserve_recount(reserve);
    return status;
}
