/* A card's memory errors, and what it has done about them. */
#include "sim/nvml/visit.h"

int nvmlDeviceGetTotalEccErrors(struct nvml_device *device, unsigned error_type,
                                unsigned counter_type, uint64_t *count)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, count);
    if (visit.status)
        return visit.status;
    int64_t errors = error_type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? visit.card->memory_corrections
                                                                    : visit.card->ecc_uncorrected;
    if (counter_type != NVML_VOLATILE_ECC || errors == UNKNOWN)
        return NVML_ERROR_NOT_SUPPORTED;
    *count = (uint64_t)errors;
    return NVML_SUCCESS;
}

int nvmlDeviceGetRemappedRows(struct nvml_device *device, unsigned *corrected,
                              unsigned *uncorrected, unsigned *pending, unsigned *failed)
{
    AUTO_VISIT struct visit visit =
        visit_card(__func__, device, corrected && uncorrected && pending && failed);
    if (visit.status)
        return visit.status;
    const struct sim_card *card = visit.card;
    if (card->remap_failed == UNKNOWN || card->slice_count)
        return NVML_ERROR_NOT_SUPPORTED;
    answer_number(0, corrected);
    answer_number(card->remap_pending == 1, uncorrected);
    answer_number(card->remap_pending == 1, pending);
    return answer_number(card->remap_failed, failed);
}

int nvmlDeviceGetRetiredPagesPendingStatus(struct nvml_device *device, unsigned *pending)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, pending);
    return visit.status ? visit.status : answer_number(visit.card->retirement_pending, pending);
}

/* The call succeeds even where a field does not. */
int nvmlDeviceGetFieldValues(struct nvml_device *device, int count, struct nvml_field *fields)
{
    AUTO_VISIT struct visit visit = visit_card(__func__, device, fields);
    for (int i = 0; visit.status == NVML_SUCCESS && i < count; i++) {
        bool known = fields[i].id == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION;
        fields[i].type = NVML_VALUE_TYPE_UNSIGNED_INT;
        fields[i].status = (uint32_t)answer_number(known ? visit.card->recovery_action : UNKNOWN,
                                                   &fields[i].value.u32);
    }
    return visit.status;
}
