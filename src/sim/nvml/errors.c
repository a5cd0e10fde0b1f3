/* A card's memory errors, and what it has done about them. */
#include "sim/nvml/visit.h"

int nvmlDeviceGetTotalEccErrors(struct nvml_device *device, unsigned error_type,
                                unsigned counter_type, uint64_t *count)
{
    AUTO_VISIT struct visit visit = visit_card(device, count);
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
        visit_card(device, corrected && uncorrected && pending && failed);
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
