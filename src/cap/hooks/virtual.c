/* Virtual memory. It lasts until its handle has been released and its last mapping has gone, and
 * most programs release it as soon as it is mapped. */
#include "cap/hooks/allocation.h"

int cuMemCreate(uint64_t *handle, size_t bytes, const struct cuda_properties *properties,
                uint64_t flags)
{
    struct allocation plan = {.kind = ALLOCATION_HANDLE, .bytes = bytes, .references = 1},
                      *allocation = NULL;
    int status = properties ? budget_of_location(properties->location, &plan.budget) : CUDA_SUCCESS;
    if (!status)
        status = allocation_begin(plan, &allocation);
    if (!status)
        status = REAL(cuMemCreate, handle, bytes, properties, flags);
    return allocation_settle(allocation, status, status ? 0 : *handle);
}

/* Returns the handle that was mapped there, which now needs one more release. */
int cuMemRetainAllocationHandle(uint64_t *handle, void *address)
{
    int status = REAL(cuMemRetainAllocationHandle, handle, address);
    if (!status)
        allocation_refer(*handle);
    return status;
}

int cuMemRelease(uint64_t handle)
{
    struct allocation *allocation = allocation_refer(handle);
    int status = REAL(cuMemRelease, handle);
    allocation_drop(allocation, status ? 1 : 2);
    return status;
}

/* A mapping of uncharged memory is recorded too, so that cuMemUnmap can step over it. */
int cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)
{
    struct allocation plan = {.kind = ALLOCATION_MAPPING, .bytes = bytes}, *mapping = NULL;
    int status = budgets_exist() ? allocation_begin(plan, &mapping) : CUDA_SUCCESS;
    if (mapping)
        mapping->backing = allocation_refer(handle);
    if (!status)
        status = REAL(cuMemMap, address, bytes, offset, handle, flags);
    return allocation_settle(mapping, status, address);
}

/* The range may cover several mappings, end to end. */
int cuMemUnmap(uint64_t address, size_t bytes)
{
    struct allocation *taken = NULL, *mapping;
    for (uint64_t done = 0;
         done < bytes && (mapping = allocation_take(ALLOCATION_MAPPING, address + done));
         done += mapping->bytes) {
        mapping->next = taken;
        taken = mapping;
    }
    int status = REAL(cuMemUnmap, address, bytes);
    while ((mapping = taken)) {
        taken = mapping->next;
        allocation_end(mapping, status);
    }
    return status;
}
