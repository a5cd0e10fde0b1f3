/* The end of a context frees its linear memory and arrays, as cudaDeviceReset does. */
#include "cap/hooks/allocation.h"

static int destroy(enum call call, struct cuda_context *context)
{
    __typeof__(cuCtxDestroy) *real = driver_function(call);
    uint64_t mark = allocations_mark();
    int status = real ? real(context) : driver_absent_status(call);
    if (!status)
        allocations_end_context(context, mark);
    return status;
}

int cuCtxDestroy(struct cuda_context *context)
{
    return destroy(CALL_cuCtxDestroy, context);
}

int cuCtxDestroy_v2(struct cuda_context *context)
{
    return destroy(CALL_cuCtxDestroy_v2, context);
}

static bool is_active(int device)
{
    unsigned flags = 0;
    int active = 0;
    return !REAL(cuDevicePrimaryCtxGetState, device, &flags, &active) && active;
}

/* NULL unless the context is active, since retaining an inactive context would create it. */
static struct cuda_context *primary_context(int device)
{
    struct cuda_context *context = NULL;
    if (!is_active(device) || REAL(cuDevicePrimaryCtxRetain, &context, device))
        return NULL;
    REAL(cuDevicePrimaryCtxRelease_v2, device);
    return context;
}

/* A reset always destroys the primary context; a release does so only if it is the last. */
static int let_go(enum call call, int device, bool resets)
{
    __typeof__(cuDevicePrimaryCtxReset) *real = driver_function(call);
    uint64_t mark = allocations_mark();
    struct cuda_context *context = mark ? primary_context(device) : NULL;
    int status = real ? real(device) : driver_absent_status(call);
    if (!status && context && (resets || !is_active(device)))
        allocations_end_context(context, mark);
    return status;
}

int cuDevicePrimaryCtxRelease(int device)
{
    return let_go(CALL_cuDevicePrimaryCtxRelease, device, false);
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    return let_go(CALL_cuDevicePrimaryCtxRelease_v2, device, false);
}

int cuDevicePrimaryCtxReset(int device)
{
    return let_go(CALL_cuDevicePrimaryCtxReset, device, true);
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    return let_go(CALL_cuDevicePrimaryCtxReset_v2, device, true);
}
