#include "probe/slices.h"

#include "base/alloc.h"
#include "base/text.h"
#include "nvml/notation.h"

#define MOST_SLOTS 64

/* The driver's own name for a slice ends with its profile, and only there is a suffix like +me. */
static void read_profile(struct nvml_device *device, const struct library *library,
                         struct mig_slice *slice)
{
    static const char marker[] = " MIG ";
    char name[256] = "";
    if (LIBRARY_CALL(library->name, device, name, sizeof name - 1) != NVML_SUCCESS)
        return;
    const char *found = strstr(name, marker);
    struct mig_profile profile;
    if (found && mig_profile_parse(found + strlen(marker), &profile))
        STRING_COPY(slice->profile, found + strlen(marker));
}

static void read_attributes(struct nvml_device *device, const struct library *library,
                            int64_t card_mib, struct mig_slice *slice)
{
    struct nvml_attributes attributes = {0};
    bool known = LIBRARY_CALL(library->attributes, device, &attributes) == NVML_SUCCESS;
    slice->multiprocessors = known ? (int)attributes.multiprocessors : UNKNOWN;
    slice->gpu_slices = known ? (int)attributes.gpu_slices : UNKNOWN;
    slice->compute_slices = known ? (int)attributes.compute_slices : UNKNOWN;
    slice->copy_engines = known ? (int)attributes.copy_engines : UNKNOWN;
    slice->decoders = known ? (int)attributes.decoders : UNKNOWN;
    slice->encoders = known ? (int)attributes.encoders : UNKNOWN;
    slice->jpeg_engines = known ? (int)attributes.jpeg_engines : UNKNOWN;
    slice->ofa_engines = known ? (int)attributes.ofa_engines : UNKNOWN;
    if (known && attributes.memory_mib) {
        slice->memory_mib = (int64_t)MIN(attributes.memory_mib, (uint64_t)SIZE_MAX_MIB);
        STRING_COPY(slice->profile, mig_profile_label(&attributes, card_mib).text);
    }
}

static void read_slice(struct card *card, struct nvml_device *device, const struct library *library,
                       int64_t card_mib, struct mig_slice *slice)
{
    slice->gpu_instance = slice->compute_instance = UNKNOWN;

    unsigned id = 0;
    if (LIBRARY_CALL(library->gpu_instance, device, &id) == NVML_SUCCESS)
        slice->gpu_instance = (int)id;
    if (LIBRARY_CALL(library->compute_instance, device, &id) == NVML_SUCCESS)
        slice->compute_instance = (int)id;
    struct device_memory memory = card_read_memory(card, library, device);
    slice->memory_mib = memory.total_mib;
    slice->memory_used_mib = memory.used_mib;
    read_attributes(device, library, card_mib, slice);
    read_profile(device, library, slice);
}

void slices_read(struct card *card, const struct library *library, struct gpu *gpu)
{
    unsigned slots = 0;
    if (!card_answered(card, LIBRARY_CALL(library->slice_slots, card->device, &slots)))
        return;
    for (unsigned i = 0; i < MIN(slots, MOST_SLOTS); i++) {
        struct nvml_device *device = NULL;
        char uuid[GPU_UUID_SIZE] = "";
        /* A slot may be empty, and a slice may be destroyed between two calls. */
        if (!card_answered(card, LIBRARY_CALL(library->slice_handle, card->device, i, &device)) ||
            !card_answered(card, library->uuid(device, uuid, sizeof uuid)) || !*uuid)
            continue;
        struct mig_slice *slice = ARRAY_PUSH(gpu->slices, gpu->slice_count);
        STRING_COPY(slice->uuid, uuid);
        slice->index = (int)i;
        read_slice(card, device, library, gpu->memory_mib, slice);
    }
}
