#include "probe/wire.h"

#include "base/alloc.h"
#include "base/clock.h"

void progress_mark(struct progress *progress, int step)
{
    /* The time goes first, so that a new step is never seen with the last one's age. */
    progress->began_ms = clock_steady_ms();
    progress->step = step;
}

void node_pack(const struct node *node, struct text *bytes)
{
    struct node head;
    memcpy(&head, node, sizeof head);
    head.gpus = NULL;
    head.links = NULL;
    text_add_bytes(bytes, &head, sizeof head);
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        struct gpu card;
        memcpy(&card, gpu, sizeof card);
        card.slices = NULL;
        card.processes = NULL;
        text_add_bytes(bytes, &card, sizeof card);
        text_add_bytes(bytes, gpu->slices, gpu->slice_count * sizeof *gpu->slices);
        text_add_bytes(bytes, gpu->processes, gpu->process_count * sizeof *gpu->processes);
    }
    if (node->links)
        text_add_bytes(bytes, node->links, node->gpu_count * node->gpu_count * sizeof *node->links);
}

struct cursor {
    const char *next;
    size_t left;
};

static const void *take(struct cursor *cursor, size_t count, size_t size)
{
    if (count > cursor->left / size)
        return NULL;
    const char *start = cursor->next;
    cursor->next += count * size;
    cursor->left -= count * size;
    return start;
}

static bool unpack_gpu(struct cursor *cursor, struct gpu *gpu)
{
    struct gpu card;
    const void *head = take(cursor, 1, sizeof card);
    if (!head)
        return false;
    memcpy(&card, head, sizeof card);
    const void *slices = take(cursor, card.slice_count, sizeof *card.slices);
    const void *processes = take(cursor, card.process_count, sizeof *card.processes);
    if (!slices || !processes)
        return false;
    memcpy(gpu, &card, sizeof card);
    gpu->slices = xmemdup(slices, card.slice_count * sizeof *card.slices);
    gpu->processes = xmemdup(processes, card.process_count * sizeof *card.processes);
    return true;
}

static bool unpack_lists(struct cursor *cursor, struct node *node)
{
    for (size_t i = 0; i < node->gpu_count; i++) {
        if (!unpack_gpu(cursor, &node->gpus[i]))
            return false;
    }
    if (cursor->left && cursor->left != node->gpu_count * node->gpu_count * sizeof *node->links)
        return false;
    node->links = cursor->left ? xmemdup(cursor->next, cursor->left) : NULL;
    return true;
}

struct node *node_unpack(const char *bytes, size_t length)
{
    struct cursor cursor = {bytes, length};
    const void *head = take(&cursor, 1, sizeof(struct node));
    if (!head)
        return NULL;
    struct node *node = xmemdup(head, sizeof *node);
    if (node->gpu_count > NODE_MAX_GPUS) {
        free(node);
        return NULL;
    }
    node->gpus = xcalloc(node->gpu_count, sizeof *node->gpus);
    node->links = NULL;
    node->labels = (struct strings){0};
    if (unpack_lists(&cursor, node))
        return node;
    node_free(node);
    return NULL;
}
