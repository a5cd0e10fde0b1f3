/* Stream-ordered allocations. They belong to a pool and not to a context. */
#include "cap/hooks/allocation.h"

/* A stream need not be of the current context, nor of its card. */
static int device_of(struct cuda_stream *stream, int *device)
{
    struct cuda_context *own = NULL, *current = NULL;
    if (REAL(cuStreamGetCtx, stream, &own) || REAL(cuCtxGetCurrent, &current) || own == current ||
        REAL(cuCtxPushCurrent_v2, own))
        return REAL(cuCtxGetDevice, device);
    int status = REAL(cuCtxGetDevice, device);
    REAL(cuCtxPopCurrent_v2, &own);
    return status;
}

static bool is_capturing(struct cuda_stream *stream)
{
    int capture = CU_STREAM_CAPTURE_STATUS_NONE;
    return !REAL(cuStreamIsCapturing, stream, &capture) && capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A NULL `pool` means the current pool of the stream's card. A graph capture uses no pool. */
static int begin(size_t bytes, struct cuda_pool *pool, struct cuda_stream *stream,
                 struct allocation **allocation)
{
    *allocation = NULL;
    if (!budgets_exist())
        return CUDA_SUCCESS;
    bool capturing = is_capturing(stream);
    struct allocation plan = {.kind = ALLOCATION_ADDRESS, .bytes = bytes};
    struct reserve *reserve = reserve_find(pool);
    if (reserve) {
        plan.budget = reserve->budget;
    } else {
        int device = 0, status = device_of(stream, &device);
        if (status || (status = budget_of_device(device, &plan.budget)))
            return status;
        if (!pool && !capturing && !REAL(cuDeviceGetMemPool, &pool, device))
            reserve = reserve_open(pool, plan.budget);
    }
    plan.reserve = capturing ? NULL : reserve;
    return allocation_begin(plan, allocation);
}

static int settle(struct allocation *allocation, int status, const uint64_t *address)
{
    return allocation_settle(allocation, status, status ? 0 : *address);
}

static struct cuda_stream *per_thread(struct cuda_stream *stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

int cuMemAllocAsync(uint64_t *address, size_t bytes, struct cuda_stream *stream)
{
    struct allocation *allocation;
    int status = begin(bytes, NULL, stream, &allocation);
    if (!status)
        status = REAL(cuMemAllocAsync, address, bytes, stream);
    return settle(allocation, status, address);
}

int cuMemAllocAsync_ptsz(uint64_t *address, size_t bytes, struct cuda_stream *stream)
{
    struct allocation *allocation;
    int status = begin(bytes, NULL, per_thread(stream), &allocation);
    if (!status)
        status = REAL(cuMemAllocAsync_ptsz, address, bytes, stream);
    return settle(allocation, status, address);
}

int cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, struct cuda_pool *pool,
                            struct cuda_stream *stream)
{
    struct allocation *allocation;
    int status = begin(bytes, pool, stream, &allocation);
    if (!status)
        status = REAL(cuMemAllocFromPoolAsync, address, bytes, pool, stream);
    return settle(allocation, status, address);
}

int cuMemAllocFromPoolAsync_ptsz(uint64_t *address, size_t bytes, struct cuda_pool *pool,
                                 struct cuda_stream *stream)
{
    struct allocation *allocation;
    int status = begin(bytes, pool, per_thread(stream), &allocation);
    if (!status)
        status = REAL(cuMemAllocFromPoolAsync_ptsz, address, bytes, pool, stream);
    return settle(allocation, status, address);
}

int cuMemFreeAsync(uint64_t address, struct cuda_stream *stream)
{
    struct allocation *allocation = allocation_take(ALLOCATION_ADDRESS, address);
    return allocation_end(allocation, REAL(cuMemFreeAsync, address, stream));
}

int cuMemFreeAsync_ptsz(uint64_t address, struct cuda_stream *stream)
{
    struct allocation *allocation = allocation_take(ALLOCATION_ADDRESS, address);
    return allocation_end(allocation, REAL(cuMemFreeAsync_ptsz, address, stream));
}
