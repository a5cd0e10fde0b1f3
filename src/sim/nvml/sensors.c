/* The sensor values that monitors show. They stay at what the machine file says. */
#include "sim/nvml/visit.h"

#define SAMPLING_PERIOD_US 1000000

int nvmlDeviceGetUtilizationRates(struct nvml_device *device, struct nvml_utilization *rates)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, rates);
    if (visit.status)
        return visit.status;
    rates->memory_percent = (uint32_t)MAX(visit.card->memory_percent, 0);
    return answer_number(visit.card->gpu_percent, &rates->gpu_percent);
}

int nvmlDeviceGetEncoderUtilization(struct nvml_device *device, unsigned *percent,
                                    unsigned *period_us)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, percent && period_us);
    if (visit.status)
        return visit.status;
    answer_number(SAMPLING_PERIOD_US, period_us);
    return answer_number(visit.card->encoder_percent, percent);
}

int nvmlDeviceGetDecoderUtilization(struct nvml_device *device, unsigned *percent,
                                    unsigned *period_us)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, percent && period_us);
    if (visit.status)
        return visit.status;
    answer_number(SAMPLING_PERIOD_US, period_us);
    return answer_number(visit.card->decoder_percent, percent);
}

static int get_temperature(const char *call, struct nvml_device *device, unsigned sensor,
                           unsigned *celsius)
{
    AUTO_VISIT struct visit visit =
        visit_card(call, device, celsius && sensor == NVML_TEMPERATURE_GPU);
    return visit.status ? visit.status : answer_number(visit.card->temperature_c, celsius);
}

int nvmlDeviceGetTemperature(struct nvml_device *device, unsigned sensor, unsigned *celsius)
{
    return get_temperature(__func__, device, sensor, celsius);
}

int nvmlDeviceGetTemperatureV(struct nvml_device *device, struct nvml_temperature *temperature)
{
    if (!temperature)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (temperature->version != NVML_VERSION_OF(struct nvml_temperature, 1))
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return get_temperature(__func__, device, temperature->sensor,
                           (unsigned *)&temperature->celsius);
}

int nvmlDeviceGetFanSpeed(struct nvml_device *device, unsigned *percent)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, percent);
    return visit.status ? visit.status : answer_number(visit.card->fan_percent, percent);
}

int nvmlDeviceGetPowerUsage(struct nvml_device *device, unsigned *milliwatts)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, milliwatts);
    return visit.status ? visit.status : answer_number(visit.card->power_mw, milliwatts);
}

int nvmlDeviceGetEnforcedPowerLimit(struct nvml_device *device, unsigned *milliwatts)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, milliwatts);
    return visit.status ? visit.status : answer_number(visit.card->power_limit_mw, milliwatts);
}
