#include "nomad/remarks.h"

#include "base/text.h"

static void remark_on_cards(const struct node *node, struct strings *remarks)
{
    if (!node->gpu_count)
        strings_add(remarks, "the driver reports no cards");
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->vendor != VENDOR_NVIDIA)
            strings_addf(remarks, "card %d is not offered: it is not NVIDIA's", gpu->index);
        else if (!layout_can_place(gpu))
            strings_addf(remarks, "card %d is not offered: %s", gpu->index, gpu->health_reason);
        else if (gpu->health == HEALTH_HEALTHY && gpu->mig_mode == MIG_ENABLED && !gpu->slice_count)
            strings_addf(remarks, "%s has MIG on and no slices", gpu->uuid);
    }
}

static void remark_on_ids(const char *key, const struct strings *ids, const struct node *node,
                          struct strings *remarks)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (!node_find(node, ids->items[i], NULL))
            strings_addf(remarks, "%s names '%s', which the driver does not list", key,
                         ids->items[i]);
    }
}

static void remark_on_pools(const struct offer *offer, struct strings *remarks)
{
    const struct group *pools[2] = {0};
    for (const struct group *group = offer->groups; group < offer->groups + offer->group_count;
         group++) {
        const struct member *member = group->devices[0].member;
        const struct group **pool = &pools[member->shares != 0];
        if (*member->mig_profile)
            continue;
        if (*pool)
            strings_addf(remarks,
                         "'%s' came after '%s' was first offered, and is a group of its own; to "
                         "pool them, " HOW_TO_REGROUP,
                         group->name, (*pool)->name);
        else
            *pool = group;
    }
}

void remarks_make(const struct offer *offer, const struct options *options, const struct node *node,
                  struct strings *remarks)
{
    if (node->driver_state != DRIVER_OK) {
        strings_addf(remarks, "no card can be used: driver %s: %s",
                     driver_state_name(node->driver_state), node->driver_problem);
        return;
    }
    remark_on_cards(node, remarks);
    remark_on_ids("ignored_gpu_ids", &options->ignored_ids, node, remarks);
    remark_on_ids("shared_gpu_ids", &options->shared_ids, node, remarks);
    if (options->grouping == GROUPING_POOLED && offer->group_count)
        remark_on_pools(offer, remarks);
}
