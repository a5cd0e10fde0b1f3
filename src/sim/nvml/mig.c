/* MIG slices. They can be read, but are made and destroyed only by editing the machine file. */
#include "sim/nvml/visit.h"

#define USUAL_SLOT_COUNT 7

static int64_t slot_count(const struct sim_card *card)
{
    int64_t count = card->mig == SIM_MIG_UNSUPPORTED ? 0 : USUAL_SLOT_COUNT;
    for (size_t i = 0; i < card->slice_count; i++)
        count = MAX(count, card->slices[i].index + 1);
    return count;
}

static struct visit visit_slice(const char *call, const struct nvml_device *device,
                                bool arguments_valid)
{
    struct visit visit = visit_device(call, device, arguments_valid);
    if (visit.status == NVML_SUCCESS && !visit.slice)
        visit.status = NVML_ERROR_NOT_SUPPORTED;
    return visit;
}

int nvmlDeviceGetMigMode(struct nvml_device *device, unsigned *current, unsigned *pending)
{
    if (!current || !pending)
        return NVML_ERROR_INVALID_ARGUMENT;
    AUTO_VISIT struct visit visit = visit_card(__func__, device, true);
    if (visit.status)
        return visit.status;
    if (visit.card->mig == SIM_MIG_UNSUPPORTED)
        return NVML_ERROR_NOT_SUPPORTED;
    *current = visit.card->mig == SIM_MIG_ON ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    *pending = *current;
    return NVML_SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(struct nvml_device *device, unsigned *count)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, count);
    return visit.status ? visit.status : answer_number(slot_count(visit.card), count);
}

int nvmlDeviceGetMigDeviceHandleByIndex(struct nvml_device *device, unsigned index,
                                        struct nvml_device **slice)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, slice);
    if (visit.status)
        return visit.status;
    if (visit.card->mig == SIM_MIG_UNSUPPORTED)
        return NVML_ERROR_NOT_SUPPORTED;
    for (size_t i = 0; i < visit.card->slice_count; i++) {
        if (visit.card->slices[i].index == index) {
            *slice = visit_handle(&visit, visit.card, &visit.card->slices[i]);
            return NVML_SUCCESS;
        }
    }
    return index < slot_count(visit.card) ? NVML_ERROR_NOT_FOUND : NVML_ERROR_INVALID_ARGUMENT;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(struct nvml_device *slice,
                                                 struct nvml_device **device)
{
    AUTO_VISIT struct visit visit = visit_slice(__func__, slice, device);
    if (visit.status == NVML_SUCCESS)
        *device = visit_handle(&visit, visit.card, NULL);
    return visit.status;
}

int nvmlDeviceIsMigDeviceHandle(struct nvml_device *device, unsigned *is_slice)
{
    AUTO_VISIT struct visit visit = visit_device(__func__, device, is_slice);
    return visit.status ? visit.status : answer_number(visit.slice != NULL, is_slice);
}

int nvmlDeviceGetGpuInstanceId(struct nvml_device *slice, unsigned *id)
{
    AUTO_VISIT struct visit visit = visit_slice(__func__, slice, id);
    return visit.status ? visit.status : answer_number(visit.slice->gpu_instance, id);
}

int nvmlDeviceGetComputeInstanceId(struct nvml_device *slice, unsigned *id)
{
    AUTO_VISIT struct visit visit = visit_slice(__func__, slice, id);
    return visit.status ? visit.status : answer_number(visit.slice->compute_instance, id);
}

int nvmlDeviceGetAttributes_v2(struct nvml_device *slice, struct nvml_attributes *attributes)
{
    AUTO_VISIT struct visit visit = visit_slice(__func__, slice, attributes);
    if (visit.status == NVML_SUCCESS)
        *attributes = visit.slice->attributes;
    return visit.status;
}
