#include "probe/card.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "nvml/notation.h"
#include "nvml/status.h"
#include "probe/links.h"
#include "probe/listing.h"
#include "probe/slices.h"
#include "probe/sysfs.h"

static const enum compute_mode modes[] = {
    [NVML_COMPUTEMODE_DEFAULT] = COMPUTE_MODE_DEFAULT,
    [NVML_COMPUTEMODE_EXCLUSIVE_THREAD] = COMPUTE_MODE_EXCLUSIVE_THREAD,
    [NVML_COMPUTEMODE_PROHIBITED] = COMPUTE_MODE_PROHIBITED,
    [NVML_COMPUTEMODE_EXCLUSIVE_PROCESS] = COMPUTE_MODE_EXCLUSIVE_PROCESS,
};

bool card_answered(struct card *card, int status)
{
    if (status == NVML_ERROR_GPU_IS_LOST || status == NVML_ERROR_RESET_REQUIRED)
        card->failure = status;
    return status == NVML_SUCCESS;
}

struct device_memory card_read_memory(struct card *card, const struct library *library,
                                      struct nvml_device *device)
{
    struct nvml_memory_v2 memory = {.version = NVML_VERSION_OF(struct nvml_memory_v2, 2)};
    struct device_memory read = {LIBRARY_CALL(library->memory, device, &memory), UNKNOWN, UNKNOWN,
                                 UNKNOWN};
    if (read.status != NVML_SUCCESS && library->memory_v1) {
        struct nvml_memory old = {0};
        read.status = library->memory_v1(device, &old);
        memory = (struct nvml_memory_v2){.total_bytes = old.total_bytes,
                                         .used_bytes = old.used_bytes,
                                         .reserved_bytes = NVML_UNKNOWN_BYTES};
    }
    if (read.status == NVML_SUCCESS &&
        (memory.total_bytes == 0 || memory.total_bytes == NVML_UNKNOWN_BYTES))
        read.status = NVML_ERROR_NOT_SUPPORTED;
    if (read.status != NVML_SUCCESS)
        return read;
    read.total_mib = (int64_t)(memory.total_bytes >> 20);
    if (memory.reserved_bytes < memory.total_bytes)
        read.reserved_mib =
            read.total_mib - (int64_t)((memory.total_bytes - memory.reserved_bytes) >> 20);
    if (memory.used_bytes <= memory.total_bytes) {
        read.used_mib = (int64_t)(memory.used_bytes >> 20);
        card->memory =
            bytes_hash((uint64_t[]){card->memory, memory.used_bytes}, 2 * sizeof(uint64_t));
    }
    return read;
}

static bool is_integrated(const struct gpu *gpu)
{
    static const int capabilities[] = {32, 53, 62, 72, 87, 110, 121}; /* Tegra's and GB10's */
    static const char *const words[] = {"GB10", "nvgpu", "Tegra", "Jetson", "Orin", "Thor"};
    for (size_t i = 0; i < ARRAY_LEN(capabilities); i++) {
        if (gpu->capability_major * 10 + gpu->capability_minor == capabilities[i])
            return true;
    }
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        const char *found = strstr(gpu->name, words[i]);
        if (found && !isalnum((unsigned char)found[strlen(words[i])]))
            return true;
    }
    return false;
}

static void read_memory(struct card *card, const struct library *library, struct gpu *gpu)
{
    card->memory = 0;
    struct device_memory memory = card_read_memory(card, library, card->device);
    int status = memory.status;
    card_answered(card, status);
    gpu->memory_mib = memory.total_mib;
    gpu->memory_used_mib = memory.used_mib;
    /* The first figure is kept, so that equal shares stay equal. */
    if (card->facts.memory_reserved_mib == UNKNOWN)
        card->facts.memory_reserved_mib = memory.reserved_mib;
    gpu->memory_reserved_mib = card->facts.memory_reserved_mib;
    gpu->unified_memory = status == NVML_ERROR_NOT_SUPPORTED && is_integrated(gpu);
    /* A card in MIG mode hides its total memory from ordinary users, and is still usable. */
    bool shut_out = status == NVML_ERROR_NO_PERMISSION && gpu->mig_mode != MIG_ENABLED;
    if (shut_out || status == NVML_ERROR_OPERATING_SYSTEM || status == NVML_ERROR_UNKNOWN)
        card->failure = status;
}

static void read_address(struct card *card, const struct library *library)
{
    struct gpu *facts = &card->facts;
    unsigned minor = 0;
    if (card_answered(card, LIBRARY_CALL(library->minor, card->device, &minor)))
        facts->minor = (int)minor;

    struct nvml_pci reported = {0}, pci;
    if (card_answered(card, LIBRARY_CALL(library->pci, card->device, &reported)) ||
        card_answered(
            card, LIBRARY_CALL_EITHER(library->pci_v2, library->pci_v1, card->device, &reported))) {
        if (bus_id_of(&reported, &pci))
            STRING_COPY(facts->pci_bus_id, pci.bus_id);
    }

    struct pci_slot slot = {UNKNOWN, UNKNOWN};
    if (library->slot)
        library->slot(card->device, &slot.numa_node, &slot.pci_class);
    else
        slot = sysfs_read_slot("", facts->pci_bus_id);
    facts->numa_node = slot.numa_node;
    facts->pci_class = slot.pci_class;
}

static void describe(struct card *card, const struct library *library, const char *uuid)
{
    struct gpu *facts = &card->facts;
    gpu_init(facts);
    STRING_COPY(facts->uuid, uuid);

    char name[GPU_NAME_SIZE] = "";
    if (card_answered(card, LIBRARY_CALL(library->name, card->device, name, sizeof name)))
        STRING_COPY(facts->name, name);
    int major = 0, minor = 0;
    if (card_answered(card, LIBRARY_CALL(library->capability, card->device, &major, &minor)) &&
        major > 0) {
        facts->capability_major = major;
        facts->capability_minor = minor;
    }
    unsigned virtualization = 0;
    if (card_answered(card, LIBRARY_CALL(library->virtualization, card->device, &virtualization)))
        facts->vgpu_guest = virtualization == NVML_GPU_VIRTUALIZATION_MODE_VGPU;
    unsigned memory_node = 0;
    facts->memory_is_numa_node =
        LIBRARY_CALL(library->memory_node, card->device, &memory_node) == NVML_SUCCESS;
    read_address(card, library);
    links_read_lanes(card, library);
    card->listing.made_ms = 0;
    card->reports_fabric = card->reports_recovery = card->described = card->redescribed = true;
}

static int read_mode(const struct card *card, const struct library *library,
                     enum compute_mode *mode)
{
    unsigned number = 0;
    int status = LIBRARY_CALL(library->mode, card->device, &number);
    bool known = status == NVML_SUCCESS && number < ARRAY_LEN(modes);
    *mode = known ? modes[number] : COMPUTE_MODE_UNKNOWN;
    return status;
}

static enum mig_mode read_mig_mode(struct card *card, const struct library *library)
{
    unsigned current = 0, pending = 0;
    if (!card_answered(card, LIBRARY_CALL(library->mig_mode, card->device, &current, &pending)))
        return MIG_UNSUPPORTED;
    return current == NVML_DEVICE_MIG_ENABLE ? MIG_ENABLED : MIG_DISABLED;
}

/* An action from a later driver is taken for the mildest that keeps work off the card. */
static enum recovery_action read_recovery(struct card *card, const struct library *library)
{
    static const enum recovery_action actions[] = {
        [NVML_GPU_RECOVERY_ACTION_NONE] = RECOVERY_NONE,
        [NVML_GPU_RECOVERY_ACTION_GPU_RESET] = RECOVERY_RESET,
        [NVML_GPU_RECOVERY_ACTION_NODE_REBOOT] = RECOVERY_REBOOT,
        [NVML_GPU_RECOVERY_ACTION_DRAIN_P2P] = RECOVERY_DRAIN_P2P,
        [NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET] = RECOVERY_DRAIN_AND_RESET,
    };
    if (!card->reports_recovery)
        return RECOVERY_UNKNOWN;
    struct nvml_field field = {.id = NVML_FI_DEV_GET_GPU_RECOVERY_ACTION,
                               .status = NVML_ERROR_NOT_SUPPORTED};
    int status = LIBRARY_CALL(library->fields, card->device, 1, &field);
    status = status == NVML_SUCCESS ? (int)field.status : status;
    card->reports_recovery = !library_lacks(status) && status != NVML_ERROR_INVALID_ARGUMENT;
    if (!card_answered(card, status))
        return RECOVERY_UNKNOWN;
    return field.value.u32 < ARRAY_LEN(actions) ? actions[field.value.u32]
                                                : RECOVERY_DRAIN_AND_RESET;
}

static void read_all(struct card *card, const struct library *library, struct card_scan *scan,
                     struct gpu *gpu)
{
    int index = gpu->index;
    char uuid[GPU_UUID_SIZE] = "";
    card->failure =
        LIBRARY_CALL_EITHER(library->handle, library->handle_v1, (unsigned)index, &card->device);
    if (!card->failure)
        card->failure = library->uuid(card->device, uuid, sizeof uuid);
    uuid[sizeof uuid - 1] = '\0';
    if (!card->failure && !*uuid)
        card->failure = NVML_ERROR_NOT_SUPPORTED;
    if (card->failure)
        return;

    /* MIG mode switches a card's links off, so a change of it calls for a new description. */
    enum mig_mode mig_mode = read_mig_mode(card, library);
    if (!card->described || !string_equal(card->facts.uuid, uuid) ||
        card->facts.mig_mode != mig_mode)
        describe(card, library, uuid);
    card->facts.mig_mode = mig_mode;
    links_read_fabric(card, library, scan->has_nvswitch);
    card->facts.index = index;
    *gpu = card->facts;

    read_memory(card, library, gpu);
    card_answered(card, read_mode(card, library, &gpu->compute_mode));
    gpu->recovery = read_recovery(card, library);
    if (card->failure)
        return;
    if (mig_mode == MIG_ENABLED)
        slices_read(card, library, gpu);
    listing_read(card, library, scan, gpu);
}

static enum health health_of(int status)
{
    if (status == NVML_ERROR_GPU_IS_LOST)
        return HEALTH_LOST;
    bool denied = status == NVML_ERROR_NO_PERMISSION || status == NVML_ERROR_OPERATING_SYSTEM;
    return denied ? HEALTH_INACCESSIBLE : HEALTH_UNHEALTHY;
}

void card_read(struct card *card, const struct library *library, struct card_scan *scan,
               struct gpu *gpu)
{
    card->redescribed = false;
    read_all(card, library, scan, gpu);
    if (card->failure) {
        card->described = false;
        gpu->health = health_of(card->failure);
        snprintf(gpu->health_reason, sizeof gpu->health_reason, "%s%s (NVML error %d)",
                 gpu->health == HEALTH_INACCESSIBLE ? "this user may not open it: " : "",
                 nvml_status_text(card->failure), card->failure);
    } else if (strstr(gpu->name, "DGX Display")) {
        gpu->health = HEALTH_INACCESSIBLE;
        STRING_COPY(gpu->health_reason, "it is the workstation's display adapter");
    }
}

int card_set_mode(const struct card *card, const struct library *library, enum compute_mode mode,
                  struct error *err)
{
    unsigned number = 0;
    while (number < ARRAY_LEN(modes) && modes[number] != mode)
        number++;
    if (number == ARRAY_LEN(modes) || mode == COMPUTE_MODE_EXCLUSIVE_THREAD)
        return error_set(err, ERROR_INVALID, "drivers no longer set that mode");
    if (card->facts.mig_mode == MIG_ENABLED)
        return error_set(err, ERROR_REFUSED, "a card in MIG mode has no compute mode to set");

    int status = LIBRARY_CALL(library->set_mode, card->device, number);
    if (status == NVML_ERROR_NO_PERMISSION)
        return error_set(err, ERROR_DENIED, "setting a compute mode needs root");
    enum compute_mode now = COMPUTE_MODE_UNKNOWN;
    if (status == NVML_SUCCESS)
        status = read_mode(card, library, &now);
    if (status != NVML_SUCCESS)
        return error_set(err, ERROR_SYSTEM, "the driver says: %s (NVML error %d)",
                         nvml_status_text(status), status);
    if (now != mode)
        return error_set(err, ERROR_SYSTEM, "the driver took the mode, but it reads back as %s",
                         now ? compute_mode_name(now) : "unknown");
    return 0;
}
