#include "inventory/node.h"

#include "base/alloc.h"
#include "base/text.h"

struct node *node_new(const char *name, size_t gpu_count)
{
    struct node *node = xcalloc(1, sizeof *node);
    STRING_COPY(node->name, name);
    node->cpu_milli = node->ram_mib = UNKNOWN;
    node->cuda_major = node->cuda_minor = UNKNOWN;
    node->gpus = xcalloc(gpu_count, sizeof *node->gpus);
    node->gpu_count = gpu_count;
    for (size_t i = 0; i < gpu_count; i++) {
        gpu_init(&node->gpus[i]);
        node->gpus[i].index = (int)i;
    }
    return node;
}

struct node *node_copy(const struct node *node)
{
    struct node *copy = xmemdup(node, sizeof *node);
    size_t count = node->gpu_count;
    copy->labels = (struct strings){0};
    strings_add_all(&copy->labels, &node->labels);
    copy->gpus = xmemdup(node->gpus, count * sizeof *node->gpus);
    if (node->links)
        copy->links = xmemdup(node->links, count * count * sizeof *node->links);
    for (struct gpu *gpu = copy->gpus; gpu < copy->gpus + count; gpu++) {
        gpu->slices = xmemdup(gpu->slices, gpu->slice_count * sizeof *gpu->slices);
        gpu->processes = xmemdup(gpu->processes, gpu->process_count * sizeof *gpu->processes);
    }
    return copy;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->gpu_count; i++) {
        free(node->gpus[i].slices);
        free(node->gpus[i].processes);
    }
    free(node->gpus);
    free(node->links);
    strings_clear(&node->labels);
    free(node);
}

struct link node_link(const struct node *node, size_t a, size_t b)
{
    return node->links ? node->links[a * node->gpu_count + b] : (struct link){0};
}

void node_set_link(struct node *node, size_t a, size_t b, struct link link)
{
    if (!node->links)
        node->links = xcalloc(node->gpu_count * node->gpu_count, sizeof *node->links);
    node->links[a * node->gpu_count + b] = node->links[b * node->gpu_count + a] = link;
}

const struct gpu *node_find(const struct node *node, const char *uuid,
                            const struct mig_slice **slice)
{
    if (slice)
        *slice = NULL;
    for (const struct gpu *gpu = node->gpus; *uuid && gpu < node->gpus + node->gpu_count; gpu++) {
        if (string_equal(gpu->uuid, uuid))
            return gpu;
        for (size_t i = 0; i < gpu->slice_count; i++) {
            if (!string_equal(gpu->slices[i].uuid, uuid))
                continue;
            if (slice)
                *slice = &gpu->slices[i];
            return gpu;
        }
    }
    return NULL;
}

bool node_has_vendor(const struct node *node, enum vendor vendor)
{
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (node->gpus[i].vendor == vendor)
            return true;
    }
    return false;
}

bool node_can_hide_cards(const struct node *node)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu_answers(gpu) && gpu->minor == UNKNOWN)
            return false;
    }
    return true;
}

/* A card's links cannot be read until its fabric is up, and that joins it to all the others. */
static void presume_links(struct node *node, size_t place)
{
    for (size_t i = 0; i < node->gpu_count; i++) {
        struct link link = node_link(node, place, i);
        link.nvlinks = MAX(link.nvlinks, 1);
        if (i != place && node->gpus[i].fabric != FABRIC_NONE)
            node_set_link(node, place, i, link);
    }
}

void node_presume_recovery(struct node *node)
{
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (!gpu_is_awaited(&node->gpus[i]) || !*node->gpus[i].uuid)
            continue;
        node->gpus[i].health = HEALTH_HEALTHY;
        if (node->gpus[i].fabric > FABRIC_UP)
            presume_links(node, i);
    }
}

const char *driver_state_name(enum driver_state state)
{
    static const char *const names[] = {"ok", "absent", "mismatched", "hung", "released", "failed"};
    return names[state];
}
