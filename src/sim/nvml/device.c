/* A card's identity, memory and compute mode. */
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sim/nvml/visit.h"

/* Such cards come after the nodes of the processors. */
#define FIRST_MEMORY_NUMA_NODE 2

int nvmlDeviceGetUUID(struct nvml_device *device, char *uuid, unsigned size)
{
    AUTO_VISIT struct visit visit = visit_device(__func__, device, uuid);
    if (visit.status)
        return visit.status;
    return answer_string(visit.slice ? visit.slice->uuid : visit.card->uuid, uuid, size);
}

int nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size)
{
    AUTO_VISIT struct visit visit = visit_device(__func__, device, name);
    if (visit.status)
        return visit.status;
    if (!visit.slice)
        return answer_string(visit.card->name, name, size);
    AUTO_FREE char *slice_name = xasprintf("%s MIG %s", visit.card->name, visit.slice->profile);
    return answer_string(slice_name, name, size);
}

int nvmlDeviceGetIndex(struct nvml_device *device, unsigned *index)
{
    AUTO_VISIT struct visit visit = visit_device(__func__, device, index);
    if (visit.status)
        return visit.status;
    return answer_number(visit.slice ? visit.slice->index : visit.card - visit.machine->cards,
                         index);
}

int nvmlDeviceGetMinorNumber(struct nvml_device *device, unsigned *minor)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, minor);
    return visit.status ? visit.status : answer_number(visit.card->minor, minor);
}

static int get_pci(const char *call, struct nvml_device *device, struct nvml_pci *pci, size_t size)
{
    AUTO_VISIT struct visit visit = visit_card(call, device, pci);
    if (visit.status)
        return visit.status;
    return answer_pci(&visit.card->pci, pci, size);
}

int nvmlDeviceGetPciInfo(struct nvml_device *device, struct nvml_pci *pci)
{
    return get_pci(__func__, device, pci, OLD_PCI_BYTES);
}

int nvmlDeviceGetPciInfo_v2(struct nvml_device *device, struct nvml_pci *pci)
{
    return get_pci(__func__, device, pci, OLD_PCI_BYTES);
}

int nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci)
{
    return get_pci(__func__, device, pci, sizeof *pci);
}

int gpulot_simulator_slot_v1(struct nvml_device *device, int *numa_node, int *pci_class)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, true);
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
    AUTO_VISIT struct visit visit = visit_card(__func__, device, true);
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
    AUTO_VISIT struct visit visit = visit_card(__func__, device, mode);
    if (visit.status)
        return visit.status;
    *mode = visit.card->vgpu_guest ? NVML_GPU_VIRTUALIZATION_MODE_VGPU
                                   : NVML_GPU_VIRTUALIZATION_MODE_NONE;
    return NVML_SUCCESS;
}

int nvmlDeviceGetNumaNodeId(struct nvml_device *device, unsigned *node)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, node);
    if (visit.status)
        return visit.status;
    int64_t number = FIRST_MEMORY_NUMA_NODE + (visit.card - visit.machine->cards);
    return answer_number(visit.card->memory_is_numa_node ? number : UNKNOWN, node);
}

static int get_memory(const char *call, struct nvml_device *device, struct nvml_memory_v2 *memory)
{
    AUTO_VISIT struct visit visit = visit_device(call, device, memory);
    if (visit.status)
        return visit.status;
    if (memory->version != NVML_VERSION_OF(struct nvml_memory_v2, 2))
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    const struct sim_slice *slice = visit.slice;
    int64_t total_mib = slice ? (int64_t)slice->attributes.memory_mib : visit.card->memory_mib;
    if (total_mib == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    int64_t reserved_mib = slice ? 0 : MIN(MAX(visit.card->memory_reserved_mib, 0), total_mib);
    int64_t used_mib = slice ? slice->memory_used_mib : visit.card->memory_used_mib;
    memory->total_bytes = (uint64_t)total_mib << 20;
    memory->reserved_bytes = (uint64_t)reserved_mib << 20;
    memory->used_bytes = (uint64_t)MIN(used_mib, total_mib - reserved_mib) << 20;
    memory->free_bytes = memory->total_bytes - memory->reserved_bytes - memory->used_bytes;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(struct nvml_device *device, struct nvml_memory_v2 *memory)
{
    return get_memory(__func__, device, memory);
}

int nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *memory)
{
    struct nvml_memory_v2 v2 = {.version = NVML_VERSION_OF(struct nvml_memory_v2, 2)};
    int status = memory ? get_memory(__func__, device, &v2) : NVML_ERROR_INVALID_ARGUMENT;
    if (status == NVML_SUCCESS)
        *memory =
            (struct nvml_memory){v2.total_bytes, v2.free_bytes, v2.used_bytes + v2.reserved_bytes};
    return status;
}

int nvmlDeviceGetComputeMode(struct nvml_device *device, unsigned *mode)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, mode);
    return visit.status ? visit.status : answer_number(visit.card->mode, mode);
}

int nvmlDeviceSetComputeMode(struct nvml_device *device, unsigned mode)
{
    AUTO_VISIT struct visit visit =
        visit_card(__func__, device, mode <= NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
    if (visit.status)
        return visit.status;
    if (geteuid() != 0 && !visit.machine->anyone_sets_modes)
        return NVML_ERROR_NO_PERMISSION;
    if (mode == NVML_COMPUTEMODE_EXCLUSIVE_THREAD || visit.card->mig == SIM_MIG_ON ||
        visit.card->file_mode == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    return visit_set_mode(&visit, mode);
}
