#include "manager/host_overview.h"

#include "base/alloc.h"
#include "manager/reserve.h"

#define ATTENTION_MOST 50

struct overview {
    const struct manager *manager;
    const json_t *reserved, *booked;
    struct map held; /* some job that has any of the card, by its UUID */
    json_t *marks;   /* {"outsiders", "withheld"}, by the UUID of a card or a slice */
    json_t *attention;
    int64_t attention_count;
};

static void overview_clear(struct overview *overview)
{
    map_clear(&overview->held, NULL);
    json_decref(overview->marks);
    json_decref(overview->attention);
}

/* A job inside another has that one's cards. */
static const struct grant *own_grant(const struct job *job)
{
    static const struct grant none = {0};
    return job->submission->parent.number ? &none : &job->attempt->record.grant;
}

static void note_marks(const struct unit_marks *marks, void *by_uuid)
{
    if (marks->blocker || marks->withheld)
        json_object_set_new(by_uuid, marks->uuid,
                            json_pack("{so so}", "outsiders", json_from_bytes(marks->blocker),
                                      "withheld", json_from_bytes(marks->withheld)));
}

static const char *uuid_of(const json_t *unit)
{
    return json_get_string(unit, "uuid", "");
}

/* The card's own, or else the first of its slices'; or NULL. */
static json_t *mark_of(const struct overview *overview, const json_t *card, const char *key)
{
    const json_t *slices = json_object_get(card, "mig");
    for (size_t i = 0; i <= json_array_size(slices); i++) {
        const char *uuid = uuid_of(i ? json_array_get(slices, i - 1) : card);
        json_t *mark = json_object_get(json_object_get(overview->marks, uuid), key);
        if (json_is_string(mark))
            return mark;
    }
    return NULL;
}

static json_t *reservation_of(const struct overview *overview, const struct host_view *host,
                              const json_t *card)
{
    json_t *maintenance = json_object_get(overview->booked, host_view_name(host));
    return maintenance ? maintenance : json_object_get(overview->booked, uuid_of(card));
}

static bool has_failed(const json_t *card)
{
    const char *health = json_get_string(card, "health", "");
    return !string_equal(health, health_name(HEALTH_HEALTHY)) &&
           !string_equal(health, health_name(HEALTH_DRAINED));
}

/* One word for what the card is doing. */
static const char *use_of(const struct overview *overview, const struct host_view *host,
                          const json_t *card)
{
    if (has_failed(card))
        return "failed";
    if (map_get(&overview->held, uuid_of(card)))
        return "held";
    if (!string_equal(host->state, "up"))
        return host->state;
    if (string_equal(json_get_string(card, "health", ""), health_name(HEALTH_DRAINED)))
        return "drained";
    if (mark_of(overview, card, "outsiders"))
        return "outside";
    if (mark_of(overview, card, "withheld"))
        return "withheld";
    bool is_kept =
        json_object_get(overview->reserved, uuid_of(card)) || reservation_of(overview, host, card);
    return is_kept ? "reserved" : "free";
}

/* `subject` has any "index" and "job". */
static void add_attention(struct overview *overview, const char *kind, const struct host_view *host,
                          const json_t *subject, json_t *message)
{
    if (overview->attention_count++ < ATTENTION_MOST)
        json_array_append_new(overview->attention,
                              json_pack("{ss ss sO? sO? sO?}", "kind", kind, "host",
                                        host_view_name(host), "index",
                                        json_object_get(subject, "index"), "job",
                                        json_object_get(subject, "job"), "message", message));
}

static void find_attention(struct overview *overview, const struct host_view *host)
{
    AUTO_JSON json_t *reason = json_from_bytes(host->reason);
    if (host->reason && !string_equal(host->state, "drained"))
        add_attention(overview, "host", host, NULL, reason);
    const json_t *driver = json_object_get(host->inventory, "driver");
    if (json_get_string(driver, "problem", NULL) &&
        !string_equal(json_get_string(driver, "state", ""), driver_state_name(DRIVER_ABSENT)))
        add_attention(overview, "driver", host, NULL, json_object_get(driver, "problem"));
    const json_t *cards = json_object_get(host->inventory, "gpus");
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        if (has_failed(card))
            add_attention(overview, "health", host, card, json_object_get(card, "health_reason"));
        json_t *outsiders = mark_of(overview, card, "outsiders");
        if (outsiders)
            add_attention(overview, "outside", host, card, outsiders);
    }
    const json_t *drift = json_object_get(host->sample, "drift");
    for (size_t i = 0; i < json_array_size(drift); i++) {
        const json_t *finding = json_array_get(drift, i);
        add_attention(overview, json_get_string(finding, "kind", ""), host, finding,
                      json_object_get(finding, "message"));
    }
}

static json_t *summarise_host(struct overview *overview, const struct host_view *host)
{
    int64_t attention_before = overview->attention_count;
    find_attention(overview, host);
    const json_t *cards = json_object_get(host->inventory, "gpus");
    int held = 0, unused = 0;
    for (size_t i = 0; i < json_array_size(cards); i++) {
        const json_t *card = json_array_get(cards, i);
        held += map_get(&overview->held, uuid_of(card)) != NULL;
        unused += string_equal(use_of(overview, host, card), "free");
    }
    return json_pack("{ss ss sI si si sI}", "host", host_view_name(host), "state", host->state,
                     "gpus", (json_int_t)json_array_size(cards), "gpus_held", held, "gpus_free",
                     unused, "attention_count",
                     (json_int_t)(overview->attention_count - attention_before));
}

/* Those that are absent become null. */
static void copy_keys(json_t *target, const json_t *source, const char *const *keys)
{
    for (; *keys; keys++) {
        json_t *value = json_object_get(source, *keys);
        json_object_set(target, *keys, value ? value : json_null());
    }
}

static json_t *holder_to_json(const struct job *job, const struct grant_gpu *card,
                              const json_t *sample)
{
    struct label id = job_id_label(job->entry.id);
    AUTO_FREE char *name = job_name(job);
    const struct user *owner = user_get(job->submission->manager, job->submission->owner->uid);
    const json_t *memory = json_object_get(json_object_get(sample, "job_memory_mib"), id.text);
    return json_pack("{ss so so so so sO? so so}", "id", id.text, "name", json_from_bytes(name),
                     "user", json_from_bytes(owner->name.text), "uuid", json_from_bytes(card->uuid),
                     "share_mib", json_known(card->whole ? UNKNOWN : card->share_mib), "memory_mib",
                     json_object_get(memory, card->uuid), "started_at",
                     json_time(job->attempt->started_ms), "deadline",
                     json_time(job_deadline_ms(job)));
}

static json_t *holders_of(const struct overview *overview, const struct host_view *host,
                          const char *uuid)
{
    json_t *holders = json_array();
    const struct job *job;
    TAILQ_FOREACH (job, &overview->manager->active, link) {
        const struct grant *grant = own_grant(job);
        for (size_t i = 0; i < grant->gpu_count; i++) {
            if (string_equal(grant->gpus[i].card_uuid, uuid))
                json_array_append_new(holders, holder_to_json(job, &grant->gpus[i], host->sample));
        }
    }
    return holders;
}

/* The kinds of drift on the card and its slices. */
static json_t *drift_of(const struct host_view *host, const json_t *card)
{
    AUTO_STRINGS struct strings kinds = {0};
    const json_t *drift = json_object_get(host->sample, "drift");
    for (size_t i = 0; i < json_array_size(drift); i++) {
        const json_t *finding = json_array_get(drift, i);
        const char *kind = json_get_string(finding, "kind", "");
        if (json_equal(json_object_get(finding, "index"), json_object_get(card, "index")) &&
            !strings_contain(&kinds, kind))
            strings_add(&kinds, kind);
    }
    return json_from_strings(&kinds);
}

static json_t *card_to_json(const struct overview *overview, const struct host_view *host,
                            const json_t *card)
{
    static const char *const facts[] = {"uuid",   "index",         "name", "memory_mib",
                                        "health", "health_reason", NULL};
    static const char *const meters[] = {"memory_used_mib", "load_percent", "temperature_c",
                                         "power_w", NULL};
    const char *uuid = uuid_of(card);
    json_t *json = json_object();
    copy_keys(json, card, facts);
    copy_keys(json, json_object_get(json_object_get(host->sample, "gpus"), uuid), meters);
    json_object_update_new(
        json, json_pack("{ss sI so so sO? sO? sO? sO?}", "use", use_of(overview, host, card),
                        "mig_slices", (json_int_t)json_array_size(json_object_get(card, "mig")),
                        "jobs", holders_of(overview, host, uuid), "drift", drift_of(host, card),
                        "outsiders", mark_of(overview, card, "outsiders"), "withheld",
                        mark_of(overview, card, "withheld"), "reserved_for",
                        json_object_get(overview->reserved, uuid), "reservation",
                        reservation_of(overview, host, card)));
    return json;
}

static json_t *host_to_json(const struct overview *overview, const struct host_view *host)
{
    const json_t *cards = json_object_get(host->inventory, "gpus");
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(cards); i++)
        json_array_append_new(list, card_to_json(overview, host, json_array_get(cards, i)));
    return json_pack("{ss ss so sb so}", "host", host_view_name(host), "state", host->state,
                     "reason", json_from_bytes(host->reason), "simulated",
                     json_get_bool(host->inventory, "simulated"), "gpus", list);
}

void host_overview_add(struct manager *m, struct rpc *rpc, struct host_views hosts,
                       const struct snapshot *snapshot, const json_t *reserved)
{
    AUTO_JSON json_t *bookings = json_object();
    reservations_add_overview(m, bookings);
    AUTO(overview_clear)
    struct overview overview = {m, reserved, json_object_get(bookings, "booked"),
                                .marks = json_object(), .attention = json_array()};
    pool_each_mark(snapshot->hosts.pool, note_marks, overview.marks);
    struct job *job;
    TAILQ_FOREACH (job, &m->active, link) {
        const struct grant *grant = own_grant(job);
        for (size_t i = 0; i < grant->gpu_count; i++)
            map_put(&overview.held, grant->gpus[i].card_uuid, job);
    }

    json_t *summaries = json_array(), *nodes = json_array();
    for (size_t i = 0; i < hosts.count; i++)
        json_array_append_new(summaries, summarise_host(&overview, &hosts.items[i]));
    AUTO_FREE const struct host_view **selected = host_views_select(hosts, rpc);
    for (const struct host_view **host = selected; *host; host++)
        json_array_append_new(nodes, host_to_json(&overview, *host));
    json_object_update_new(rpc->reply.body,
                           json_pack("{so so sO sI}", "hosts", summaries, "nodes", nodes,
                                     "attention", overview.attention, "attention_count",
                                     (json_int_t)overview.attention_count));
}
