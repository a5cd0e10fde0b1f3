/* Plain, pitched and managed memory. The forms with no _v2 are those of CUDA before 3.2. */
#include "cap/array_size.h"
#include "cap/hooks/allocation.h"

/* What drivers round a row up to. The charge is put right once the pitch is known. */
#define LIKELY_PITCH_BYTES 512

int cuMemAlloc(unsigned *address, unsigned bytes)
{
    struct allocation *allocation;
    int status = allocation_begin_here(ALLOCATION_ADDRESS, bytes, &allocation);
    if (!status)
        status = REAL(cuMemAlloc, address, bytes);
    return allocation_settle(allocation, status, status ? 0 : *address);
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
    struct allocation *allocation;
    int status = allocation_begin_here(ALLOCATION_ADDRESS, bytes, &allocation);
    if (!status)
        status = REAL(cuMemAlloc_v2, address, bytes);
    return allocation_settle(allocation, status, status ? 0 : *address);
}

/* Managed memory may be on the host now, but can move to the card with no call that we see. */
int cuMemAllocManaged(uint64_t *address, size_t bytes, unsigned flags)
{
    struct allocation *allocation;
    int status = allocation_begin_here(ALLOCATION_ADDRESS, bytes, &allocation);
    if (!status)
        status = REAL(cuMemAllocManaged, address, bytes, flags);
    return allocation_settle(allocation, status, status ? 0 : *address);
}

static int begin_pitched(uint64_t width, uint64_t height, struct allocation **allocation)
{
    uint64_t steps = width / LIKELY_PITCH_BYTES + (width % LIKELY_PITCH_BYTES != 0);
    uint64_t bytes = bytes_times(bytes_times(steps, LIKELY_PITCH_BYTES), height);
    return allocation_begin_here(ALLOCATION_ADDRESS, bytes, allocation);
}

int cuMemAllocPitch(unsigned *address, unsigned *pitch, unsigned width, unsigned height,
                    unsigned element)
{
    struct allocation *allocation;
    int status = begin_pitched(width, height, &allocation);
    if (!status)
        status = REAL(cuMemAllocPitch, address, pitch, width, height, element);
    if (!status && !allocation_resize(allocation, bytes_times(*pitch, height))) {
        REAL(cuMemFree, *address);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    return allocation_settle(allocation, status, status ? 0 : *address);
}

int cuMemAllocPitch_v2(uint64_t *address, size_t *pitch, size_t width, size_t height,
                       unsigned element)
{
    struct allocation *allocation;
    int status = begin_pitched(width, height, &allocation);
    if (!status)
        status = REAL(cuMemAllocPitch_v2, address, pitch, width, height, element);
    if (!status && !allocation_resize(allocation, bytes_times(*pitch, height))) {
        REAL(cuMemFree_v2, *address);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    return allocation_settle(allocation, status, status ? 0 : *address);
}

int cuMemFree(unsigned address)
{
    struct allocation *allocation = allocation_take(ALLOCATION_ADDRESS, address);
    return allocation_end(allocation, REAL(cuMemFree, address));
}

int cuMemFree_v2(uint64_t address)
{
    struct allocation *allocation = allocation_take(ALLOCATION_ADDRESS, address);
    return allocation_end(allocation, REAL(cuMemFree_v2, address));
}
