/* A board's limits, settings and error counts, which only saved nvidia-smi output gives. */
#include "sim/nvml/visit.h"

int nvmlDeviceGetBAR1MemoryInfo(struct nvml_device *device, struct nvml_bar1 *bar1)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, bar1);
    if (visit.status)
        return visit.status;
    if (visit.card->bar1_mib == UNKNOWN || visit.card->bar1_used_mib == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    bar1->total_bytes = (uint64_t)visit.card->bar1_mib << 20;
    bar1->used_bytes = (uint64_t)MIN(visit.card->bar1_used_mib, visit.card->bar1_mib) << 20;
    bar1->free_bytes = bar1->total_bytes - bar1->used_bytes;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMemoryErrorCounter(struct nvml_device *device, unsigned error_type,
                                    unsigned counter_type, unsigned location, uint64_t *count)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, count);
    if (visit.status)
        return visit.status;
    if (error_type != NVML_MEMORY_ERROR_TYPE_CORRECTED || counter_type != NVML_VOLATILE_ECC ||
        location != NVML_MEMORY_LOCATION_DRAM || visit.card->memory_corrections == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    *count = (uint64_t)visit.card->memory_corrections;
    return NVML_SUCCESS;
}

int nvmlDeviceGetClockInfo(struct nvml_device *device, unsigned clock, unsigned *mhz)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, mhz);
    if (visit.status)
        return visit.status;
    if (clock == NVML_CLOCK_SM)
        return answer_number(visit.card->sm_clock_mhz, mhz);
    return answer_number(clock == NVML_CLOCK_MEM ? visit.card->memory_clock_mhz : UNKNOWN, mhz);
}

int nvmlDeviceGetMaxClockInfo(struct nvml_device *device, unsigned clock, unsigned *mhz)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, mhz);
    if (visit.status)
        return visit.status;
    if (clock == NVML_CLOCK_GRAPHICS)
        return answer_number(visit.card->max_core_clock_mhz, mhz);
    return answer_number(clock == NVML_CLOCK_MEM ? visit.card->max_memory_clock_mhz : UNKNOWN, mhz);
}

int nvmlDeviceGetMaxPcieLinkGeneration(struct nvml_device *device, unsigned *generation)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, generation);
    return visit.status ? visit.status : answer_number(visit.card->pcie_generation, generation);
}

int nvmlDeviceGetMaxPcieLinkWidth(struct nvml_device *device, unsigned *lanes)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, lanes);
    return visit.status ? visit.status : answer_number(visit.card->pcie_lanes, lanes);
}

int nvmlDeviceGetDisplayMode(struct nvml_device *device, unsigned *attached)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, attached);
    return visit.status ? visit.status : answer_number(visit.card->display_mode, attached);
}

int nvmlDeviceGetPersistenceMode(struct nvml_device *device, unsigned *on)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, on);
    return visit.status ? visit.status : answer_number(visit.card->persistence_mode, on);
}
