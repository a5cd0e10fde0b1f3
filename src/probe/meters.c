#include "probe/meters.h"

static int64_t read_number(int (*query)(struct nvml_device *, unsigned *),
                           struct nvml_device *device)
{
    unsigned number = 0;
    return LIBRARY_CALL(query, device, &number) == NVML_SUCCESS ? (int64_t)number : UNKNOWN;
}

static int64_t read_engine(int (*query)(struct nvml_device *, unsigned *, unsigned *),
                           struct nvml_device *device)
{
    unsigned percent = 0, period_us = 0;
    int status = LIBRARY_CALL(query, device, &percent, &period_us);
    return status == NVML_SUCCESS ? (int64_t)percent : UNKNOWN;
}

static int64_t read_clock(int (*query)(struct nvml_device *, unsigned, unsigned *),
                          struct nvml_device *device, unsigned clock)
{
    unsigned mhz = 0;
    int status = LIBRARY_CALL(query, device, clock, &mhz);
    return status == NVML_SUCCESS ? (int64_t)mhz : UNKNOWN;
}

static int64_t read_corrections(struct nvml_device *device, const struct library *library,
                                unsigned location)
{
    uint64_t count = 0;
    int status = LIBRARY_CALL(library->error_count, device, NVML_MEMORY_ERROR_TYPE_CORRECTED,
                              NVML_VOLATILE_ECC, location, &count);
    return status == NVML_SUCCESS && count <= INT64_MAX ? (int64_t)count : UNKNOWN;
}

static int64_t read_temperature(struct nvml_device *device, const struct library *library)
{
    struct nvml_temperature temperature = {.version = NVML_VERSION_OF(struct nvml_temperature, 1),
                                           .sensor = NVML_TEMPERATURE_GPU};
    if (LIBRARY_CALL(library->temperature, device, &temperature) == NVML_SUCCESS)
        return temperature.celsius;
    unsigned celsius = 0;
    int status = LIBRARY_CALL(library->temperature_v1, device, NVML_TEMPERATURE_GPU, &celsius);
    return status == NVML_SUCCESS ? (int64_t)celsius : UNKNOWN;
}

struct meters meters_read(struct nvml_device *device, const struct library *library)
{
    struct meters meters = meters_unknown();
    struct nvml_utilization rates = {0};
    if (LIBRARY_CALL(library->utilization, device, &rates) == NVML_SUCCESS) {
        meters.gpu_percent = rates.gpu_percent;
        meters.memory_percent = rates.memory_percent;
    }
    struct nvml_bar1 bar1 = {0};
    if (LIBRARY_CALL(library->bar1, device, &bar1) == NVML_SUCCESS) {
        meters.bar1_mib = (int64_t)(bar1.total_bytes >> 20);
        meters.bar1_used_mib =
            bar1.used_bytes <= bar1.total_bytes ? (int64_t)(bar1.used_bytes >> 20) : UNKNOWN;
    }
    meters.encoder_percent = read_engine(library->encoder_utilization, device);
    meters.decoder_percent = read_engine(library->decoder_utilization, device);
    meters.temperature_c = read_temperature(device, library);
    meters.power_mw = read_number(library->power, device);
    meters.power_limit_mw = read_number(library->power_limit, device);
    meters.l1_corrections = read_corrections(device, library, NVML_MEMORY_LOCATION_L1_CACHE);
    meters.l2_corrections = read_corrections(device, library, NVML_MEMORY_LOCATION_L2_CACHE);
    meters.memory_corrections = read_corrections(device, library, NVML_MEMORY_LOCATION_DRAM);
    meters.sm_clock_mhz = read_clock(library->clock, device, NVML_CLOCK_SM);
    meters.memory_clock_mhz = read_clock(library->clock, device, NVML_CLOCK_MEM);
    meters.max_core_clock_mhz = read_clock(library->max_clock, device, NVML_CLOCK_GRAPHICS);
    meters.max_memory_clock_mhz = read_clock(library->max_clock, device, NVML_CLOCK_MEM);
    meters.pcie_generation = read_number(library->pcie_generation, device);
    meters.pcie_lanes = read_number(library->pcie_lanes, device);
    meters.display_attached = read_number(library->display, device);
    meters.persistence_on = read_number(library->persistence, device);
    return meters;
}
