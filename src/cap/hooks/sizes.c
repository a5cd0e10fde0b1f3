/* Reports the share as the card's size, so that frameworks size themselves to the share. */
#include "cap/hooks/budget.h"
#include "cap/hooks/lock.h"

struct size {
    uint64_t total_bytes, free_bytes;
};

static struct size narrow(struct budget budget, uint64_t total_bytes, uint64_t free_bytes)
{
    HOLD_LOCK;
    budget_narrow(budget, &total_bytes, free_bytes ? &free_bytes : NULL);
    return (struct size){total_bytes, free_bytes};
}

int cuDeviceTotalMem(unsigned *bytes, int device)
{
    struct budget budget;
    int status = REAL(cuDeviceTotalMem, bytes, device);
    if (!status && !(status = budget_of_device(device, &budget)))
        *bytes = (unsigned)narrow(budget, *bytes, 0).total_bytes;
    return status;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    struct budget budget;
    int status = REAL(cuDeviceTotalMem_v2, bytes, device);
    if (!status && !(status = budget_of_device(device, &budget)))
        *bytes = narrow(budget, *bytes, 0).total_bytes;
    return status;
}

/* A caller may leave out either figure. */
int cuMemGetInfo(unsigned *free_bytes, unsigned *total_bytes)
{
    struct budget budget;
    int status = REAL(cuMemGetInfo, free_bytes, total_bytes);
    if (status || (status = budget_of_current_device(&budget)))
        return status;
    struct size size = narrow(budget, total_bytes ? *total_bytes : 0, free_bytes ? *free_bytes : 0);
    if (total_bytes)
        *total_bytes = (unsigned)size.total_bytes;
    if (free_bytes)
        *free_bytes = (unsigned)size.free_bytes;
    return CUDA_SUCCESS;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    struct budget budget;
    int status = REAL(cuMemGetInfo_v2, free_bytes, total_bytes);
    if (status || (status = budget_of_current_device(&budget)))
        return status;
    struct size size = narrow(budget, total_bytes ? *total_bytes : 0, free_bytes ? *free_bytes : 0);
    if (total_bytes)
        *total_bytes = size.total_bytes;
    if (free_bytes)
        *free_bytes = size.free_bytes;
    return CUDA_SUCCESS;
}

int nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *memory)
{
    struct budget budget;
    int status = REAL(nvmlDeviceGetMemoryInfo, device, memory);
    if (status || (status = budget_of_nvml_device(device, &budget)) || !budget.accounts)
        return status;
    struct size size = narrow(budget, memory->total_bytes, memory->free_bytes);
    *memory =
        (struct nvml_memory){size.total_bytes, size.free_bytes, size.total_bytes - size.free_bytes};
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(struct nvml_device *device, struct nvml_memory_v2 *memory)
{
    struct budget budget;
    int status = REAL(nvmlDeviceGetMemoryInfo_v2, device, memory);
    if (status || (status = budget_of_nvml_device(device, &budget)) || !budget.accounts)
        return status;
    struct size size = narrow(budget, memory->total_bytes, memory->free_bytes);
    *memory = (struct nvml_memory_v2){memory->version, size.total_bytes, 0, size.free_bytes,
                                      size.total_bytes - size.free_bytes};
    return NVML_SUCCESS;
}
