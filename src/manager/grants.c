#include "manager/grants.h"

static json_t *card_index(const struct manager *m, const struct grant *grant,
                          const struct grant_gpu *card)
{
    const struct node *node =
        m->executor->ops->inventory(m->executor, grant->tasks[card->task].host);
    const struct gpu *gpu = node ? node_find(node, card->uuid, NULL) : NULL;
    return json_known(gpu ? gpu->index : UNKNOWN);
}

json_t *grant_cards_to_json(const struct manager *m, const struct grant *grant)
{
    json_t *cards = json_array();
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *card = &grant->gpus[i];
        json_array_append_new(
            cards, json_pack("{ss so so so}", "host", grant->tasks[card->task].host, "uuid",
                             json_from_bytes(card->uuid), "index", card_index(m, grant, card),
                             "share_mib", json_known(card->whole ? UNKNOWN : card->share_mib)));
    }
    return cards;
}

/* A group that was split in two is still one group to whoever asked for it. */
static int group_as_asked(const struct request *request, int group)
{
    int asked = group;
    for (size_t i = 1; request && i <= (size_t)group && i < request->group_count; i++)
        asked -= request->groups[i].continues;
    return asked;
}

json_t *grant_tasks_to_json(const struct manager *m, const struct grant *grant,
                            const struct request *request)
{
    json_t *tasks = json_array();
    for (size_t i = 0; i < grant->task_count; i++) {
        const struct grant_task *task = &grant->tasks[i];
        json_array_append_new(tasks, json_pack("{ss si sI sI s[]}", "host", task->host, "group",
                                               group_as_asked(request, task->group), "cpu_milli",
                                               (json_int_t)task->cpu_milli, "ram_mib",
                                               (json_int_t)task->ram_mib, "gpus"));
    }
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *card = &grant->gpus[i];
        json_array_append_new(json_object_get(json_array_get(tasks, (size_t)card->task), "gpus"),
                              json_pack("{so so}", "uuid", json_from_bytes(card->uuid), "index",
                                        card_index(m, grant, card)));
    }
    return tasks;
}
