#include "probe/merge.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

/* Copies the static facts of `known` to `gpu`, which keeps its own index and health. */
static void recall(struct gpu *gpu, const struct gpu *known)
{
    struct gpu failed = *gpu;
    *gpu = *known;
    gpu->index = failed.index;
    gpu->health = failed.health;
    gpu->hangs = failed.hangs;
    STRING_COPY(gpu->health_reason, failed.health_reason);
    gpu->memory_used_mib = UNKNOWN;
    gpu->meters = meters_unknown();
    if (failed.vendor == VENDOR_AMD)
        gpu->amd = failed.amd; /* sysfs tells these even of a card that has failed */
    if (failed.faults.xid_count)
        gpu->faults = failed.faults;
    gpu->processes = NULL;
    gpu->process_count = 0;
    gpu->slices = xmemdup(known->slices, known->slice_count * sizeof *known->slices);
    for (size_t i = 0; i < gpu->slice_count; i++)
        gpu->slices[i].memory_used_mib = UNKNOWN;
    free(failed.slices);
    free(failed.processes);
}

static void append_card(struct node *node, const struct gpu *known, int index, enum health health,
                        const char *reason)
{
    size_t count = node->gpu_count++;
    node->gpus = xreallocarray(node->gpus, count + 1, sizeof *node->gpus);
    struct gpu *gpu = &node->gpus[count];
    *gpu = (struct gpu){.index = index, .health = health};
    STRING_COPY(gpu->health_reason, reason);
    recall(gpu, known);

    AUTO_FREE struct link *links = TAKE(node->links);
    for (size_t i = 0; links && i < count * count; i++)
        node_set_link(node, i / count, i % count, links[i]);
}

static size_t indexed_count(const struct node *node)
{
    size_t count = 0;
    for (size_t i = 0; i < node->gpu_count; i++)
        count += node->gpus[i].index != UNKNOWN;
    return count;
}

static void recall_failed_cards(struct node *node, const struct node *previous)
{
    /* An index means the same card only while none has come or gone. */
    bool same_places = indexed_count(previous) == node->gpu_count;
    for (size_t i = 0; i < node->gpu_count; i++) {
        struct gpu *gpu = &node->gpus[i];
        if (gpu->health == HEALTH_HEALTHY)
            continue;
        const struct gpu *known = node_find(previous, gpu->uuid, NULL);
        if (!*gpu->uuid && same_places && !node_find(node, previous->gpus[i].uuid, NULL))
            known = &previous->gpus[i];
        if (known)
            recall(gpu, known);
    }
}

/* A new child has seen no Xid. */
static void recall_xids(struct node *node, const struct node *previous)
{
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        const struct gpu *known =
            gpu->faults.xid_count ? NULL : node_find(previous, gpu->uuid, NULL);
        for (int64_t i = known ? known->faults.xid_count : 0; i-- > 0;)
            faults_add_xid(&gpu->faults, known->faults.xids[i]);
    }
}

static bool is_replaced(const struct gpu *lost, const struct node *node)
{
    for (size_t i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        /* A card that cannot report its UUID may be the lost card. */
        if (!*gpu->uuid || string_equal(gpu->uuid, lost->uuid) ||
            (*gpu->pci_bus_id && string_equal(gpu->pci_bus_id, lost->pci_bus_id)))
            return true;
    }
    return false;
}

static void keep_lost_cards(struct node *node, const struct node *previous)
{
    for (size_t i = 0; i < previous->gpu_count && node->gpu_count < NODE_MAX_GPUS; i++) {
        const struct gpu *gpu = &previous->gpus[i];
        bool was_lost = gpu->health == HEALTH_LOST || gpu->index == UNKNOWN;
        if (was_lost && *gpu->uuid && !is_replaced(gpu, node))
            append_card(node, gpu, UNKNOWN, HEALTH_LOST, "the driver no longer lists it");
    }
}

/* A UUID of `gpu` or its slices that an earlier card has too, or NULL. */
static const char *repeated_uuid(const struct node *node, const struct gpu *gpu)
{
    if (*gpu->uuid && node_find(node, gpu->uuid, NULL) != gpu)
        return gpu->uuid;
    for (size_t i = 0; i < gpu->slice_count; i++) {
        if (*gpu->slices[i].uuid && node_find(node, gpu->slices[i].uuid, NULL) != gpu)
            return gpu->slices[i].uuid;
    }
    return NULL;
}

static void disown_repeats(struct node *node)
{
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        const char *repeated = repeated_uuid(node, gpu);
        if (!repeated)
            continue;
        char reason[sizeof gpu->health_reason];
        snprintf(reason, sizeof reason, "it reports the same UUID as card %d: %s",
                 node_find(node, repeated, NULL)->index, repeated);
        STRING_COPY(gpu->health_reason, reason);
        gpu->health = HEALTH_UNHEALTHY;
        gpu->slice_count = 0;
        *gpu->uuid = '\0';
    }
}

void merge_previous_scan(struct node *node, const struct node *previous)
{
    if (node->driver_state == DRIVER_OK) {
        disown_repeats(node);
        if (previous) {
            recall_failed_cards(node, previous);
            keep_lost_cards(node, previous);
            recall_xids(node, previous);
        }
        return;
    }
    if (!previous)
        return;
    bool released = node->driver_state == DRIVER_RELEASED;
    if (released) {
        STRING_COPY(node->driver_version, previous->driver_version);
        node->cuda_major = previous->cuda_major;
        node->cuda_minor = previous->cuda_minor;
    }
    for (size_t i = 0; i < previous->gpu_count; i++) {
        const struct gpu *gpu = &previous->gpus[i];
        append_card(node, gpu, gpu->index, released ? HEALTH_DRAINED : HEALTH_UNHEALTHY,
                    node->driver_problem);
        node->gpus[i].hangs = node->driver_state == DRIVER_HUNG;
        for (size_t j = 0; previous->links && j < i; j++)
            node_set_link(node, i, j, node_link(previous, i, j));
    }
    if (node->cpu_milli == UNKNOWN && node->ram_mib == UNKNOWN) {
        node->cpu_milli = previous->cpu_milli;
        node->ram_mib = previous->ram_mib;
        node->may_set_modes = previous->may_set_modes;
        STRING_COPY(node->machine_type, previous->machine_type);
    }
}
