#include "nomad/warnings.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

static void warn_about_cards(const struct node *node, struct strings *warnings)
{
    if (!node->gpu_count)
        strings_add(warnings, "the driver reports no cards");
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->vendor != VENDOR_NVIDIA)
            strings_addf(warnings, "card %d is not offered: it is not NVIDIA's", gpu->index);
        else if (!layout_can_place(gpu))
            strings_addf(warnings, "card %d is not offered: %s", gpu->index, gpu->health_reason);
        else if (gpu->health == HEALTH_HEALTHY && gpu->mig_mode == MIG_ENABLED && !gpu->slice_count)
            strings_addf(warnings, "%s has MIG on and no slices", gpu->uuid);
    }
}

static void warn_about_ids(const char *key, const struct strings *ids, const struct node *node,
                           struct strings *warnings)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (!node_find(node, ids->items[i], NULL))
            strings_addf(warnings, "%s names '%s', which the driver does not list", key,
                         ids->items[i]);
    }
}

static void warn_about_pools(const struct device_list *list, struct strings *warnings)
{
    const struct group *pools[2] = {0};
    for (const struct group *group = list->groups; group < list->groups + list->group_count;
         group++) {
        const struct layout_entry *entry = group->devices[0].entry;
        const struct group **pool = &pools[entry->shares != 0];
        if (*entry->mig_profile)
            continue;
        if (*pool)
            strings_addf(warnings,
                         "'%s' came after '%s' was first offered, and is a group of its own; to "
                         "pool them, " HOW_TO_REGROUP,
                         group->name, (*pool)->name);
        else
            *pool = group;
    }
}

/* A job that nomad-device-nvidia served may ask for what is true of only some cards of a pool. */
static void warn_about_stranded_jobs(const struct group *group, struct strings *warnings)
{
    const struct layout_entry *least = group->devices[0].entry, *oldest = least;
    AUTO_STRINGS struct strings models = {0};
    bool sizes_differ = false, capabilities_differ = false;
    for (size_t i = 0; i < group->device_count; i++) {
        const struct layout_entry *entry = group->devices[i].entry;
        if (!strings_contain(&models, entry->model))
            strings_add(&models, entry->model);
        sizes_differ |= entry->memory_mib != least->memory_mib;
        if (entry->memory_mib < least->memory_mib)
            least = entry;
        int newer = entry->capability_major != oldest->capability_major
                        ? entry->capability_major - oldest->capability_major
                        : entry->capability_minor - oldest->capability_minor;
        capabilities_differ |= newer != 0;
        if (newer < 0)
            oldest = entry;
    }
    if (models.count < 2)
        return;
    AUTO_FREE char *names = strings_join(&models, "' or '");
    AUTO_TEXT struct text asks = {0};
    text_addf(&asks, "for the model '%s'", names);
    if (sizes_differ && least->memory_mib != UNKNOWN)
        text_addf(&asks, ", or for more than %" PRId64 " MiB of memory", device_memory_mib(least));
    if (capabilities_differ && oldest->capability_major != UNKNOWN)
        text_addf(&asks, ", or for a compute capability above %d.%d", oldest->capability_major,
                  oldest->capability_minor);
    strings_addf(warnings,
                 "unlike cards are pooled as " DEVICE_VENDOR "/%s/%s, so Nomad will place no job "
                 "here that asks %s; grouping = \"model\" keeps such jobs working",
                 group->type, group->name, asks.data);
}

void warnings_make(const struct device_list *list, const struct options *options,
                   const struct node *node, struct strings *warnings)
{
    if (node->driver_state != DRIVER_OK) {
        strings_addf(warnings, "no card can be used: driver %s: %s",
                     driver_state_name(node->driver_state), node->driver_problem);
        return;
    }
    warn_about_cards(node, warnings);
    warn_about_ids("ignored_gpu_ids", &options->ignored_ids, node, warnings);
    warn_about_ids("shared_gpu_ids", &options->shared_ids, node, warnings);
    if (options->grouping == GROUPING_POOLED && list->group_count)
        warn_about_pools(list, warnings);
    for (size_t i = 0; i < list->group_count; i++)
        warn_about_stranded_jobs(&list->groups[i], warnings);
}
