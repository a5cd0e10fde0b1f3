/* A card's identity, memory and compute mode. */
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sim/nvml/visit.h"

#define NVIDIA_VENDOR_ID 0x10de

int nvmlDeviceGetUUID(struct nvml_device *device, char *uuid, unsigned size)
{
    AUTO_VISIT struct visit visit = visit_device(device, uuid);
    if (visit.status)
        return visit.status;
    return answer_string(visit.slice ? visit.slice->uuid : visit.card->uuid, uuid, size);
}

int nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size)
{
    AUTO_VISIT struct visit visit = visit_device(device, name);
    if (visit.status)
        return visit.status;
    if (!visit.slice)
        return answer_string(visit.card->name, name, size);
    AUTO_FREE char *slice_name = xasprintf("%s MIG %s", visit.card->name, visit.slice->profile);
    return answer_string(slice_name, name, size);
}

int nvmlDeviceGetIndex(struct nvml_device *device, unsigned *index)
{
    AUTO_VISIT struct visit visit = visit_device(device, index);
    if (visit.status)
        return visit.status;
    return answer_number(visit.slice ? visit.slice->index : visit.card - visit.machine->cards,
                         index);
}

int nvmlDeviceGetMinorNumber(struct nvml_device *device, unsigned *minor)
{
    AUTO_VISIT struct visit visit = visit_card(device, minor);
    return visit.status ? visit.status : answer_number(visit.card->minor, minor);
}

int nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci)
{
    AUTO_VISIT struct visit visit = visit_card(device, pci);
    if (visit.status)
        return visit.status;
    if (!*visit.card->pci.bus_id)
        return NVML_ERROR_NOT_SUPPORTED;
    *pci = visit.card->pci;
    pci->device_id = NVIDIA_VENDOR_ID;
    return NVML_SUCCESS;
}

/* The older structure ends before the long bus id. */
int nvmlDeviceGetPciInfo_v2(struct nvml_device *device, struct nvml_pci *pci)
{
    struct nvml_pci whole;
    int status = pci ? nvmlDeviceGetPciInfo_v3(device, &whole) : NVML_ERROR_INVALID_ARGUMENT;
    if (status == NVML_SUCCESS)
        memcpy(pci, &whole, offsetof(struct nvml_pci, bus_id));
    return status;
}

int gpulot_simulator_slot_v1(struct nvml_device *device, int *numa_node, int *pci_class)
{
    AUTO_VISIT struct visit visit = visit_card(device, true);
    if (visit.status)
        return visit.status;
    *numa_node = (int)visit.card->numa_node;
    *pci_class = (int)visit.card->pci_class;
    return NVML_SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(struct nvml_device *device, int *major, int *minor)
{
    if (!major || !minor)
        return NVML_ERROR_INVALID_ARGUMENT;
    AUTO_VISIT struct visit visit = visit_card(device, true);
    if (visit.status)
        return visit.status;
    if (visit.card->capability == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    *major = (int)(visit.card->capability / 1000);
    *minor = (int)(visit.card->capability % 1000 / 10);
    return NVML_SUCCESS;
}

int nvmlDeviceGetVirtualizationMode(struct nvml_device *device, unsigned *mode)
{
    AUTO_VISIT struct visit visit = visit_card(device, mode);
    if (visit.status)
        return visit.status;
    *mode = visit.card->vgpu_guest ? NVML_GPU_VIRTUALIZATION_MODE_VGPU
                                   : NVML_GPU_VIRTUALIZATION_MODE_NONE;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(struct nvml_device *device, struct nvml_memory_v2 *memory)
{
    AUTO_VISIT struct visit visit = visit_device(device, memory);
    if (visit.status)
        return visit.status;
    if (memory->version != NVML_VERSION_OF(struct nvml_memory_v2, 2))
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    const struct sim_slice *slice = visit.slice;
    int64_t total_mib = slice ? (int64_t)slice->attributes.memory_mib : visit.card->memory_mib;
    if (total_mib == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    int64_t reserved_mib = slice ? 0 : MIN(visit.card->memory_reserved_mib, total_mib);
    int64_t used_mib = slice ? slice->memory_used_mib : visit.card->memory_used_mib;
    memory->total_bytes = (uint64_t)total_mib << 20;
    memory->reserved_bytes = (uint64_t)reserved_mib << 20;
    memory->used_bytes = (uint64_t)MIN(used_mib, total_mib - reserved_mib) << 20;
    memory->free_bytes = memory->total_bytes - memory->reserved_bytes - memory->used_bytes;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *memory)
{
    struct nvml_memory_v2 v2 = {.version = NVML_VERSION_OF(struct nvml_memory_v2, 2)};
    int status = memory ? nvmlDeviceGetMemoryInfo_v2(device, &v2) : NVML_ERROR_INVALID_ARGUMENT;
    if (status == NVML_SUCCESS)
        *memory =
            (struct nvml_memory){v2.total_bytes, v2.free_bytes, v2.used_bytes + v2.reserved_bytes};
    return status;
}

int nvmlDeviceGetComputeMode(struct nvml_device *device, unsigned *mode)
{
    AUTO_VISIT struct visit visit = visit_card(device, mode);
    return visit.status ? visit.status : answer_number(visit.card->mode, mode);
}

int nvmlDeviceSetComputeMode(struct nvml_device *device, unsigned mode)
{
    AUTO_VISIT struct visit visit = visit_card(device, mode <= NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
    if (visit.status)
        return visit.status;
    if (geteuid() != 0 && !visit.machine->anyone_sets_modes)
        return NVML_ERROR_NO_PERMISSION;
    if (mode == NVML_COMPUTEMODE_EXCLUSIVE_THREAD || visit.card->mig == SIM_MIG_ON ||
        visit.card->file_mode == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    return visit_set_mode(&visit, mode);
}
