/* The driver as a whole, and the ways to a card's handle. */
#include <stdio.h>

#include "base/alloc.h"
#include "nvml/notation.h"
#include "nvml/status.h"
#include "sim/nvml/visit.h"

const char *nvmlErrorString(int status)
{
    return nvml_status_text(status);
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    AUTO_VISIT struct visit visit = visit_machine(__func__, version);
    if (visit.status)
        return visit.status;
    return answer_string(visit.machine->driver_version, version, size);
}

int nvmlSystemGetNVMLVersion(char *version, unsigned size)
{
    AUTO_VISIT struct visit visit = visit_machine(__func__, version);
    if (visit.status)
        return visit.status;
    if (visit.machine->cuda_version == UNKNOWN || !*visit.machine->driver_version)
        return NVML_ERROR_NOT_SUPPORTED;
    AUTO_FREE char *both = xasprintf("%d.%s", (int)(visit.machine->cuda_version / 1000),
                                     visit.machine->driver_version);
    return answer_string(both, version, size);
}

/* As with a real card, a fault already shows when its handle is asked for. */
static int answer_handle(struct visit *visit, const struct sim_card *card,
                         const struct sim_slice *slice, struct nvml_device **device)
{
    if (!device)
        return NVML_ERROR_INVALID_ARGUMENT;
    struct nvml_device *handle = visit_handle(visit, card, slice);
    if (visit_move(visit, handle) == NVML_SUCCESS)
        *device = handle;
    return visit->status;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, struct nvml_device **device)
{
    if (!uuid)
        return NVML_ERROR_INVALID_ARGUMENT;
    AUTO_VISIT struct visit visit = visit_machine(__func__, true);
    if (visit.status)
        return visit.status;
    for (size_t i = 0; i < visit.machine->card_count; i++) {
        const struct sim_card *card = &visit.machine->cards[i];
        if (string_equal(card->uuid, uuid))
            return answer_handle(&visit, card, NULL, device);
        for (size_t j = 0; j < card->slice_count; j++) {
            if (string_equal(card->slices[j].uuid, uuid))
                return answer_handle(&visit, card, &card->slices[j], device);
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct nvml_device **device)
{
    struct nvml_pci wanted = {0};
    AUTO_VISIT struct visit visit =
        visit_machine(__func__, bus_id && bus_id_parse(bus_id, &wanted));
    if (visit.status)
        return visit.status;
    for (size_t i = 0; i < visit.machine->card_count; i++) {
        if (string_equal(visit.machine->cards[i].pci.bus_id, wanted.bus_id))
            return answer_handle(&visit, &visit.machine->cards[i], NULL, device);
    }
    return NVML_ERROR_NOT_FOUND;
}

static int get_cuda_version(const char *call, int *version)
{
    AUTO_VISIT struct visit visit = visit_machine(call, version);
    if (visit.status)
        return visit.status;
    return answer_number(visit.machine->cuda_version, (unsigned *)version);
}

int nvmlSystemGetCudaDriverVersion(int *version)
{
    return get_cuda_version(__func__, version);
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    return get_cuda_version(__func__, version);
}

static int get_count(const char *call, unsigned *count)
{
    AUTO_VISIT struct visit visit = visit_machine(call, count);
    if (visit.status)
        return visit.status;
    return answer_number((int64_t)visit.machine->card_count, count);
}

int nvmlDeviceGetCount(unsigned *count)
{
    return get_count(__func__, count);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    return get_count(__func__, count);
}

static int get_handle(const char *call, unsigned index, struct nvml_device **device)
{
    AUTO_VISIT struct visit visit = visit_machine(call, true);
    if (visit.status)
        return visit.status;
    if (index >= visit.machine->card_count)
        return NVML_ERROR_INVALID_ARGUMENT;
    return answer_handle(&visit, &visit.machine->cards[index], NULL, device);
}

int nvmlDeviceGetHandleByIndex(unsigned index, struct nvml_device **device)
{
    return get_handle(__func__, index, device);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device)
{
    return get_handle(__func__, index, device);
}
