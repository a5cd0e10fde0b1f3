#include "job/holders.h"

#include "base/alloc.h"
#include "base/text.h"

void holders_clear(struct holders *holders)
{
    free(holders->items);
    *holders = (struct holders){0};
}

json_t *holders_to_json(const struct holders *holders, const char *host, const struct gpu *gpu)
{
    json_t *list = json_array();
    for (size_t i = 0; i < holders->count; i++) {
        const struct holder *holder = &holders->items[i];
        for (size_t j = 0; j < holder->grant->gpu_count; j++) {
            const struct grant_gpu *card = &holder->grant->gpus[j];
            if (string_equal(card->card_uuid, gpu->uuid) &&
                string_equal(holder->grant->tasks[card->task].host, host))
                json_array_append_new(
                    list, json_pack("{ss so so so so}", "id", job_id_label(holder->id).text,
                                    "deadline", json_time(holder->deadline_ms), "user",
                                    json_from_bytes(holder->user.text), "uuid",
                                    json_from_bytes(card->uuid), "share_mib",
                                    json_known(card->whole ? UNKNOWN : card->share_mib)));
        }
    }
    return list;
}

int64_t holders_count_cards(const struct holders *holders, const struct node *node, int64_t *jobs)
{
    bool held[NODE_MAX_GPUS] = {0};
    int64_t count = *jobs = 0;
    for (size_t i = 0; i < holders->count; i++) {
        const struct grant *grant = holders->items[i].grant;
        bool here = false;
        for (size_t j = 0; j < grant->task_count; j++)
            here = here || string_equal(grant->tasks[j].host, node->name);
        *jobs += here;
        for (size_t j = 0; here && j < node->gpu_count; j++)
            held[j] = held[j] || grant_find(grant, node->gpus[j].uuid);
    }
    for (size_t i = 0; i < node->gpu_count; i++)
        count += held[i];
    return count;
}
