#include "probe/vendors.h"

#include "base/alloc.h"
#include "base/text.h"

/* The cards chosen for a new node. */
struct picks {
    const struct node *from[NODE_MAX_GPUS];
    size_t place[NODE_MAX_GPUS];
    size_t count;
};

static void pick(struct picks *picks, const struct node *from, size_t place)
{
    if (picks->count == NODE_MAX_GPUS)
        return;
    picks->from[picks->count] = from;
    picks->place[picks->count++] = place;
}

/* All but the cards comes from `host`. */
static struct node *assemble(const struct node *host, const struct picks *picks)
{
    struct node *node = xmemdup(host, sizeof *host);
    node->gpus = xcalloc(picks->count, sizeof *node->gpus);
    node->gpu_count = picks->count;
    node->links = NULL;
    int next_index = 0;
    for (size_t i = 0; i < picks->count; i++) {
        struct gpu *gpu = &node->gpus[i];
        *gpu = picks->from[i]->gpus[picks->place[i]];
        gpu->slices = xmemdup(gpu->slices, gpu->slice_count * sizeof *gpu->slices);
        gpu->processes = xmemdup(gpu->processes, gpu->process_count * sizeof *gpu->processes);
        if (gpu->index != UNKNOWN)
            gpu->index = next_index++;
        for (size_t j = 0; picks->from[i]->links && j < i; j++) {
            if (picks->from[j] == picks->from[i])
                node_set_link(node, i, j,
                              node_link(picks->from[i], picks->place[i], picks->place[j]));
        }
    }
    return node;
}

static bool is_broken(const struct node *node)
{
    return node->driver_state != DRIVER_OK && node->driver_state != DRIVER_ABSENT &&
           node->driver_state != DRIVER_RELEASED;
}

struct node *vendors_join(const struct node *nvidia, const struct node *amd, bool nvidia_on_bus)
{
    bool has_nvidia = nvidia_on_bus || nvidia->gpu_count || is_broken(nvidia);
    bool has_discrete = has_nvidia;
    for (size_t i = 0; i < amd->gpu_count; i++)
        has_discrete = has_discrete || !amd->gpus[i].amd.integrated;

    struct picks picks = {0};
    for (size_t i = 0; i < nvidia->gpu_count; i++)
        pick(&picks, nvidia, i);
    for (size_t i = 0; i < amd->gpu_count; i++) {
        if (!has_discrete || !amd->gpus[i].amd.integrated)
            pick(&picks, amd, i);
    }
    struct node *node = assemble(nvidia, &picks);

    bool has_amd = picks.count > nvidia->gpu_count || is_broken(amd);
    if (has_amd && (!has_nvidia || (nvidia->driver_state == DRIVER_OK && *amd->driver_problem))) {
        node->driver_state = amd->driver_state;
        STRING_COPY(node->driver_problem, amd->driver_problem);
    }
    return node;
}

struct node *vendors_select(const struct node *node, enum vendor vendor)
{
    struct picks picks = {0};
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (node->gpus[i].vendor == vendor)
            pick(&picks, node, i);
    }
    return assemble(node, &picks);
}
