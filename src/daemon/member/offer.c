#include "daemon/member/offer.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/desk/scene.h"
#include "daemon/host/care.h"
#include "daemon/host/modes.h"
#include "daemon/host/status.h"
#include "daemon/member/member.h"
#include "inventory/node_json.h"

#define SLIGHT_MIB 1024
#define SLIGHT_CHANGE_WAITS_MS 60000

static void add_marks(const struct unit_marks *marks, void *list)
{
    json_array_append_new(list, json_pack("{so sI so so so}", "uuid", json_from_bytes(marks->uuid),
                                          "outside_mib", (json_int_t)marks->outside_mib, "blocker",
                                          json_from_bytes(marks->blocker), "withheld",
                                          json_from_bytes(marks->withheld), "mode_lock",
                                          json_from_bytes(marks->mode_lock)));
}

static json_t *make_offer(struct daemon *d)
{
    AUTO_SCENE struct scene scene = {0};
    scene_open(&scene, d, NULL);
    json_t *marks = json_array();
    pool_each_mark(scene.turn.pool, add_marks, marks);
    struct node *resting = modes_resting_node(d, NULL);
    json_t *node = node_to_offer(resting ? resting : d->node);
    node_free(resting);
    return json_pack("{so so so so so ss}", "node", node, "marks", marks, "drain",
                     json_from_bytes(care_node_drain(d)), "problem",
                     json_from_bytes(d->start_problem), "logs",
                     json_from_bytes(d->member->log_folder), "version", GPULOT_VERSION);
}

/* An outsider's age and size change all the time, and seldom by enough to matter. */
static bool marks_alike(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"uuid", "withheld", "mode_lock"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (!json_equal(json_object_get(a, keys[i]), json_object_get(b, keys[i])))
            return false;
    }
    int64_t change_mib =
        json_get_integer(a, "outside_mib", 0) - json_get_integer(b, "outside_mib", 0);
    return !json_get_string(a, "blocker", NULL) == !json_get_string(b, "blocker", NULL) &&
           llabs(change_mib) < SLIGHT_MIB;
}

static bool offers_alike(json_t *a, json_t *b)
{
    const json_t *a_marks = json_object_get(a, "marks"), *b_marks = json_object_get(b, "marks");
    bool alike = json_array_size(a_marks) == json_array_size(b_marks);
    for (size_t i = 0; alike && i < json_array_size(a_marks); i++)
        alike = marks_alike(json_array_get(a_marks, i), json_array_get(b_marks, i));
    AUTO_JSON json_t *rest = json_copy(a);
    json_object_set(rest, "marks", json_object_get(b, "marks"));
    return alike && json_equal(rest, b);
}

json_t *offer_if_new(struct daemon *d)
{
    struct member *member = d->member;
    AUTO_JSON json_t *offer = make_offer(d);
    bool recent = clock_steady_ms() - member->offered_ms < SLIGHT_CHANGE_WAITS_MS;
    if (member->offered &&
        (recent ? offers_alike(offer, member->offered) : json_equal(offer, member->offered)))
        return NULL;
    json_decref(member->offered);
    member->offered = json_incref(offer);
    member->offered_ms = clock_steady_ms();
    return TAKE(offer);
}

void offer_again(struct daemon *d)
{
    json_t *offer = d->member->epoch ? offer_if_new(d) : NULL;
    if (offer)
        member_post(d, TO_HEAD, json_pack("{ss so}", "kind", "offer", "offer", offer), NULL);
}

static json_t *labels_to_json(const json_t *list)
{
    AUTO_STRINGS struct strings lines = {0};
    json_to_strings(list, &lines);
    json_t *labels = json_object();
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *key = strsep(&value, "=");
        if (!json_object_get(labels, key))
            json_object_set_new(labels, key, json_from_bytes(value));
    }
    return labels;
}

/* Gives each card the keys that `status` has for who is on it. */
static void add_use(json_t *cards, const json_t *offer, const struct queue *queue,
                    const struct node *node)
{
    const json_t *all_marks = json_object_get(offer, "marks");
    for (size_t i = 0; i < node->gpu_count; i++) {
        json_t *card = json_array_get(cards, i);
        json_object_update_new(card, json_pack("{so sn sn}", "jobs",
                                               status_holders(queue, node->name, &node->gpus[i]),
                                               "outsiders", "withheld"));
        for (size_t j = 0; j < json_array_size(all_marks); j++) {
            const json_t *marks = json_array_get(all_marks, j);
            if (!json_equal(json_object_get(marks, "uuid"), json_object_get(card, "uuid")))
                continue;
            json_object_set(card, "outsiders", json_object_get(marks, "blocker"));
            json_object_set(card, "withheld", json_object_get(marks, "withheld"));
        }
    }
}

json_t *offer_summary(const json_t *offer, const char *silence, const struct queue *queue,
                      const struct node *node)
{
    json_t *summary = json_deep_copy(json_object_get(offer, "node"));
    int64_t jobs = 0, held = cards_held(queue, node, &jobs);
    add_use(json_object_get(summary, "gpus"), offer, queue, node);
    AUTO_FREE char *drain = json_get_bytes(offer, "drain");
    AUTO_FREE char *problem = json_get_bytes(offer, "problem");
    const char *state = silence ? "silent" : drain ? "drained" : "up";
    json_object_del(summary, "may_set_modes");
    json_object_update_new(summary,
                           json_pack("{ss so so sI sI so sO?}", "state", state, "reason",
                                     json_from_bytes(silence ? silence
                                                     : drain ? drain
                                                             : problem),
                                     "drain_reason", json_from_bytes(drain), "running",
                                     (json_int_t)jobs, "gpus_held", (json_int_t)held, "labels",
                                     labels_to_json(json_object_get(summary, "labels")), "version",
                                     json_object_get(offer, "version")));
    return summary;
}

int64_t cards_held(const struct queue *queue, const struct node *node, int64_t *jobs)
{
    bool held[NODE_MAX_GPUS] = {0};
    int64_t count = *jobs = 0;
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct grant *grant = &queue->running[i]->grant;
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

int op_own_node(struct call *call, struct error *err)
{
    (void)err;
    struct daemon *d = call->daemon;
    AUTO_JSON json_t *offer = make_offer(d);
    return json_object_update_new(
        call->reply.body,
        json_pack("{sn s[o]}", "cluster", "nodes", offer_summary(offer, NULL, d->queue, d->node)));
}
