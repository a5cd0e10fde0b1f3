#include "request/rocm_mask.h"

#include <strings.h>

#include "base/text.h"

/* Cards in ROCm's order. NULL is a card that ROCm counts but the node does not list. */
struct lineup {
    const struct gpu *gpus[NODE_MAX_GPUS];
    size_t count;
};

static bool rocm_counts(const struct gpu *gpu)
{
    return gpu->vendor == VENDOR_AMD && gpu->amd.ordinal != UNKNOWN &&
           gpu->health != HEALTH_INACCESSIBLE;
}

/* UNKNOWN if the process cannot open the card. */
static int rocm_ordinal(const struct node *node, const struct grant *reachable,
                        const struct gpu *gpu)
{
    if (!rocm_counts(gpu) || (reachable && !grant_find(reachable, gpu->uuid)))
        return UNKNOWN;
    int ordinal = gpu->amd.ordinal;
    for (size_t i = 0; reachable && i < node->gpu_count; i++) {
        const struct gpu *other = &node->gpus[i];
        ordinal -= rocm_counts(other) && other->amd.ordinal < gpu->amd.ordinal &&
                   !grant_find(reachable, other->uuid);
    }
    return ordinal;
}

static struct lineup line_up(const struct node *node, const struct grant *reachable)
{
    struct lineup all = {0};
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        int ordinal = rocm_ordinal(node, reachable, gpu);
        if (ordinal < 0 || ordinal >= NODE_MAX_GPUS)
            continue;
        all.gpus[ordinal] = gpu;
        all.count = MAX(all.count, (size_t)ordinal + 1);
    }
    return all;
}

/* Finds a card by ordinal, UUID or unique UUID prefix. UNKNOWN if nothing matches. */
static int64_t find_entry(const struct lineup *lineup, const char *entry)
{
    int64_t place = UNKNOWN;
    if (integer_parse(entry, 0, INT32_MAX, &place, NULL) == 0)
        return (size_t)place < lineup->count ? place : UNKNOWN;
    size_t matches = 0;
    for (size_t i = 0; *entry && i < lineup->count; i++) {
        if (lineup->gpus[i] && strncasecmp(lineup->gpus[i]->uuid, entry, strlen(entry)) == 0) {
            place = (int64_t)i;
            matches++;
        }
    }
    return matches == 1 ? place : UNKNOWN;
}

/* As in CUDA, an entry that names nothing ends the list. */
static struct lineup apply_layer(const struct lineup *lineup, const char *value)
{
    struct lineup kept = {0};
    AUTO_STRINGS struct strings entries = {0};
    strings_split(&entries, value, ',');
    for (size_t i = 0; i < MIN(entries.count, NODE_MAX_GPUS); i++) {
        int64_t place = find_entry(lineup, entries.items[i]);
        if (place == UNKNOWN)
            break;
        kept.gpus[kept.count++] = lineup->gpus[place];
    }
    return kept;
}

void rocm_mask_read(const struct node *node, const struct grant *reachable, const char *rocr,
                    const char *hip, struct strings *uuids)
{
    struct lineup lineup = line_up(node, reachable);
    if (rocr)
        lineup = apply_layer(&lineup, rocr);
    /* Launchers set every variable to the same list, so apply an identical list only once. */
    if (hip && !(rocr && string_equal(rocr, hip)))
        lineup = apply_layer(&lineup, hip);
    for (size_t i = 0; i < lineup.count; i++) {
        if (lineup.gpus[i])
            strings_add(uuids, lineup.gpus[i]->uuid);
    }
}

char *rocm_mask_write(const struct node *node, const struct grant *reachable,
                      const struct grant *grant, bool by_uuid)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        by_uuid = by_uuid || (rocm_counts(gpu) && !gpu_answers(gpu));
    AUTO_TEXT struct text mask = {0};
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(node, grant->gpus[i].uuid, NULL);
        int ordinal = gpu ? rocm_ordinal(node, reachable, gpu) : UNKNOWN;
        text_separate(&mask, ",");
        if (ordinal == UNKNOWN || (by_uuid && gpu->amd.named_by_rocm))
            text_add(&mask, grant->gpus[i].uuid);
        else
            text_addf(&mask, "%d", ordinal);
    }
    return text_take(&mask);
}
