#include "kube/node/prefer.h"

#include "base/alloc.h"
#include "base/text.h"
#include "place/place.h"

#define STRONGEST_WEIGHT 100

/* So that the engine sees which links are already cut. */
static void charge_taken(struct pool *pool, const struct node *node,
                         const struct strings *available)
{
    AUTO_GRANT struct grant taken = {0};
    struct grant_task *task = ARRAY_PUSH(taken.tasks, taken.task_count);
    STRING_COPY(task->host, node->name);
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->mig_mode == MIG_ENABLED || strings_contain(available, gpu->uuid))
            continue;
        struct grant_gpu *card = ARRAY_PUSH(taken.gpus, taken.gpu_count);
        STRING_COPY(card->uuid, gpu->uuid);
        card->whole = true;
    }
    pool_charge(pool, &taken, "a pod");
}

static void prefer_whole(const struct node *node, const struct kube_choice *choice,
                         struct strings *chosen)
{
    AUTO_POOL struct pool *pool = pool_new();
    pool_add_node(pool, node);
    charge_taken(pool, node, &choice->available);

    AUTO_REQUEST struct request *request = request_new();
    request->groups->gpus = (int)choice->size;
    request->masked = true;
    strings_add_all(&request->mask, &choice->available);
    struct card_needs *cards = &request->groups->cards;
    for (size_t i = 0; i < choice->required.count; i++) {
        AUTO_FREE char *text = xasprintf("uuid = %s", choice->required.items[i]);
        struct error err = {0};
        struct affinity affinity = {constraint_parse(text, &err), STRONGEST_WEIGHT};
        if (affinity.constraint)
            *ARRAY_PUSH(cards->affinities, cards->affinity_count) = affinity;
    }
    AUTO_GRANT struct grant grant = {0};
    if (!place(pool, NULL, request, &grant))
        return;
    for (size_t i = 0; i < grant.gpu_count && chosen->count < choice->size; i++) {
        if (!strings_contain(chosen, grant.gpus[i].uuid))
            strings_add(chosen, grant.gpus[i].uuid);
    }
}

struct stack {
    struct strings free_ids;
    size_t taken; /* from the front of `free_ids` */
    size_t given; /* to this container, the required ones too */
};

static bool is_better(const struct stack *a, const struct stack *b, bool pack)
{
    size_t left_a = a->free_ids.count - a->taken, left_b = b->free_ids.count - b->taken;
    /* Two replicas of one card are one card to the container. */
    if (!pack && a->given != b->given)
        return a->given < b->given;
    return pack ? left_a < left_b : left_a > left_b;
}

static void prefer_replicas(const struct kube_device_list *list, const struct kube_choice *choice,
                            struct strings *chosen)
{
    AUTO_FREE struct stack *stacks = xcalloc(list->count, sizeof *stacks);
    for (size_t i = 0; i < choice->available.count; i++) {
        const char *id = choice->available.items[i];
        const struct kube_unit *unit = kube_device_list_find(list, choice->resource, id);
        if (unit && strings_contain(&choice->required, id))
            stacks[unit - list->units].given++;
        else if (unit)
            strings_add(&stacks[unit - list->units].free_ids, id);
    }
    while (chosen->count < choice->size) {
        struct stack *best = NULL;
        for (struct stack *stack = stacks; stack < stacks + list->count; stack++) {
            if (stack->taken < stack->free_ids.count &&
                (!best || is_better(stack, best, choice->pack_replicas)))
                best = stack;
        }
        if (!best)
            break;
        strings_add(chosen, best->free_ids.items[best->taken++]);
        best->given++;
    }
    for (size_t i = 0; i < list->count; i++)
        strings_clear(&stacks[i].free_ids);
}

void kube_prefer(const struct node *node, const struct kube_device_list *list,
                 const struct kube_choice *choice, struct strings *chosen)
{
    strings_add_all(chosen, &choice->required);
    if (chosen->count >= choice->size || choice->size > choice->available.count)
        return;
    if (strchr(choice->available.items[0], ':'))
        prefer_replicas(list, choice, chosen);
    else if (choice->size <= NODE_MAX_GPUS)
        prefer_whole(node, choice, chosen);
}
