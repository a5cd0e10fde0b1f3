/* Virtual memory. It lasts until its handle has been released and its last mapping has gone, and
 * most programs release it as soon as it is mapped. */
#include "cap/hooks/holding.h"

int cuMemCreate(uint64_t *handle, size_t bytes, const struct cuda_properties *properties,
                uint64_t flags)
{
    struct holding plan = {.kind = HOLDING_HANDLE, .bytes = bytes, .references = 1},
                   *holding = NULL;
    int status = properties ? budget_of_location(properties->location, &plan.budget) : CUDA_SUCCESS;
    if (!status)
        status = holding_begin(plan, &holding);
    if (!status)
        status = REAL(cuMemCreate, handle, bytes, properties, flags);
    return holding_settle(holding, status, status ? 0 : *handle);
}

/* It gives the handle that was mapped there, which must now be released once more. */
int cuMemRetainAllocationHandle(uint64_t *handle, void *address)
{
    int status = REAL(cuMemRetainAllocationHandle, handle, address);
    if (!status)
        holding_refer(*handle);
    return status;
}

int cuMemRelease(uint64_t handle)
{
    struct holding *holding = holding_refer(handle);
    int status = REAL(cuMemRelease, handle);
    holding_drop(holding, status ? 1 : 2);
    return status;
}

/* One of memory that is not charged here is filed too, so that cuMemUnmap can step over it. */
int cuMemMap(uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags)
{
    struct holding plan = {.kind = HOLDING_MAPPING, .bytes = bytes}, *mapping = NULL;
    int status = budgets_exist() ? holding_begin(plan, &mapping) : CUDA_SUCCESS;
    if (mapping)
        mapping->backing = holding_refer(handle);
    if (!status)
        status = REAL(cuMemMap, address, bytes, offset, handle, flags);
    return holding_settle(mapping, status, address);
}

/* The range may cover several mappings, end to end. */
int cuMemUnmap(uint64_t address, size_t bytes)
{
    struct holding *taken = NULL, *mapping;
    for (uint64_t done = 0;
         done < bytes && (mapping = holding_take(HOLDING_MAPPING, address + done));
         done += mapping->bytes) {
        mapping->next = taken;
        taken = mapping;
    }
    int status = REAL(cuMemUnmap, address, bytes);
    while ((mapping = taken)) {
        taken = mapping->next;
        holding_end(mapping, status);
    }
    return status;
}
