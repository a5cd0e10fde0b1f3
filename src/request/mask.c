#include "request/mask.h"

#include <strings.h>

#include "base/text.h"

static bool is_hidden(const struct node *node, const struct grant *reachable, const struct gpu *gpu)
{
    return reachable && !grant_find(reachable, gpu->uuid) &&
           (gpu->minor != UNKNOWN || node_can_hide_cards(node));
}

static bool cuda_counts(const struct node *node, const struct grant *reachable,
                        const struct gpu *gpu)
{
    return gpu->vendor == VENDOR_NVIDIA && gpu->health != HEALTH_INACCESSIBLE &&
           !is_hidden(node, reachable, gpu);
}

bool mask_reaches_nvidia(const struct node *node, const struct grant *reachable)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->vendor == VENDOR_NVIDIA && !is_hidden(node, reachable, gpu))
            return true;
    }
    return false;
}

static int cuda_ordinal(const struct node *node, const struct grant *reachable,
                        const struct gpu *gpu)
{
    int ordinal = 0;
    for (const struct gpu *other = node->gpus; other < node->gpus + node->gpu_count; other++) {
        bool comparable = *other->pci_bus_id && *gpu->pci_bus_id;
        int order = comparable ? strcasecmp(other->pci_bus_id, gpu->pci_bus_id) : 0;
        ordinal += cuda_counts(node, reachable, other) && (order ? order < 0 : other < gpu);
    }
    return ordinal;
}

void mask_add_card(const struct gpu *gpu, struct strings *uuids)
{
    if (*gpu->uuid)
        strings_add(uuids, gpu->uuid);
    for (size_t i = 0; i < gpu->slice_count; i++)
        strings_add(uuids, gpu->slices[i].uuid);
}

/* Adds the one card or slice whose UUID begins with `prefix`. */
static bool add_by_uuid(const struct node *node, const char *prefix, struct strings *uuids)
{
    const struct gpu *card = NULL;
    const struct mig_slice *slice = NULL;
    size_t matches = 0, length = strlen(prefix);
    for (const struct gpu *gpu = node->gpus; length && gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->vendor == VENDOR_NVIDIA && strncasecmp(gpu->uuid, prefix, length) == 0 &&
            ++matches)
            card = gpu;
        for (size_t i = 0; i < gpu->slice_count; i++) {
            if (strncasecmp(gpu->slices[i].uuid, prefix, length) == 0 && ++matches)
                slice = &gpu->slices[i];
        }
    }
    if (matches == 1 && card)
        mask_add_card(card, uuids);
    else if (matches == 1 && slice)
        strings_add(uuids, slice->uuid);
    return matches == 1;
}

static bool add_by_ordinal(const struct node *node, const struct grant *reachable, int64_t ordinal,
                           struct strings *uuids)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (cuda_counts(node, reachable, gpu) && cuda_ordinal(node, reachable, gpu) == ordinal) {
            mask_add_card(gpu, uuids);
            return true;
        }
    }
    return false;
}

void mask_read_cuda(const struct node *node, const struct grant *reachable, const char *value,
                    struct strings *uuids)
{
    AUTO_STRINGS struct strings entries = {0};
    strings_split(&entries, value, ',');
    /* As in CUDA, an entry that names nothing ends the list. */
    for (size_t i = 0; i < MIN(entries.count, NODE_MAX_GPUS); i++) {
        int64_t ordinal = 0;
        bool numeric = integer_parse(entries.items[i], 0, INT32_MAX, &ordinal, NULL) == 0;
        if (numeric ? !add_by_ordinal(node, reachable, ordinal, uuids)
                    : !add_by_uuid(node, entries.items[i], uuids))
            return;
    }
}

/* NVIDIA's cards come first in a node. */
static size_t nvidia_count(const struct node *node)
{
    size_t count = 0;
    while (count < node->gpu_count && node->gpus[count].vendor == VENDOR_NVIDIA)
        count++;
    return count;
}

/* An index, or INDEX:SLICE. */
static bool add_by_index(const struct node *node, char *entry, struct strings *uuids)
{
    int64_t index = 0, slice = 0;
    if (integer_parse(strsep(&entry, ":"), 0, INT32_MAX, &index, NULL) < 0)
        return false;
    if ((size_t)index >= nvidia_count(node))
        return true;
    const struct gpu *gpu = &node->gpus[index];
    if (!entry)
        mask_add_card(gpu, uuids);
    else if (integer_parse(entry, 0, (int64_t)gpu->slice_count - 1, &slice, NULL) == 0)
        strings_add(uuids, gpu->slices[slice].uuid);
    return true;
}

bool mask_read_container(const struct node *node, const char *value, struct strings *uuids)
{
    /* These values are for a container runtime, and the driver already shows their effect. NVIDIA's
     * runtime leaves "void" in containers that do have cards. */
    static const char *const words[] = {"", "all", "none", "void"};
    if (string_index(words, ARRAY_LEN(words), value) >= 0 || strchr(value, '/'))
        return false;
    AUTO_STRINGS struct strings entries = {0};
    strings_split(&entries, value, ',');
    /* With one index for each visible card, the indexes are the host's and are already applied. */
    if (entries.count == nvidia_count(node) && !value[strspn(value, "0123456789, ")])
        return false;
    for (size_t i = 0; i < MIN(entries.count, NODE_MAX_GPUS); i++) {
        if (!add_by_index(node, entries.items[i], uuids))
            add_by_uuid(node, entries.items[i], uuids);
    }
    return true;
}

static bool count_is_certain(const struct node *node, const struct grant *reachable)
{
    size_t count = nvidia_count(node);
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + count; gpu++) {
        if (is_hidden(node, reachable, gpu))
            continue;
        /* A client of MPS counts among the cards of its control daemon. */
        if (!gpu_answers(gpu) || gpu_needs_reset(gpu) || gpu->mps || gpu->mig_mode == MIG_ENABLED ||
            (!*gpu->pci_bus_id && count > 1))
            return false;
    }
    return true;
}

char *mask_write_cuda(const struct node *node, const struct grant *reachable,
                      const struct grant *grant, bool by_uuid)
{
    if (by_uuid || !count_is_certain(node, reachable))
        return mask_write_uuids(grant);
    AUTO_TEXT struct text numbers = {0};
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(node, grant->gpus[i].uuid, NULL);
        if (!gpu)
            return mask_write_uuids(grant);
        text_addf(&numbers, "%s%d", i ? "," : "", cuda_ordinal(node, reachable, gpu));
    }
    return text_take(&numbers);
}

char *mask_write_uuids(const struct grant *grant)
{
    struct text uuids = {0};
    for (size_t i = 0; i < grant->gpu_count; i++)
        text_addf(&uuids, "%s%s", i ? "," : "", grant->gpus[i].uuid);
    return text_take(&uuids);
}
