#include "manager/events.h"

#include <ctype.h>

#include "base/alloc.h"
#include "manager/handlers.h"
#include "request/mask.h"

#define NAMESPACE "event_health"
#define PAGE_EVENTS 1000
#define RECENT_EVENTS 100

static void recover_health(const char *key, const char *state, void *m)
{
    map_put(&((struct manager *)m)->health_told, key, xstrdup(state));
}

int events_recover(struct manager *m, struct error *err)
{
    m->last_event = store_last_event(m->store, err);
    return m->last_event < 0 ? -1 : store_kv_each(m->store, NAMESPACE, recover_health, m, err);
}

/* The owner's name may not be known yet, so it is put in when the event is read. */
static json_t *job_event(const char *event, struct job_id id, const char *name, uid_t owner,
                         const struct job_outcome *outcome, const struct grant *grant)
{
    AUTO_FREE char *uuids = grant ? mask_write_uuids(grant) : NULL;
    return json_pack("{ss so so sI ss so so so so}", "event", event, "id", job_id_to_json(id),
                     "name", json_from_bytes(name), "user", (json_int_t)owner, "state",
                     job_state_name(outcome->state), "exit_code", json_known(outcome->exit_code),
                     "reason", json_nonempty(outcome->reason), "gpus", json_nonempty(uuids), "host",
                     json_from_bytes(grant ? grant->tasks[0].host : NULL));
}

json_t *event_of_job(const char *event, const struct job *job, const struct job_outcome *outcome)
{
    AUTO_FREE char *name = job_name(job);
    const struct attempt *attempt = job->attempt;
    bool has_cards = attempt && (attempt->began || job_state_active(outcome->state));
    json_t *json = job_event(event, job->entry.id, name, job->submission->owner->uid, outcome,
                             has_cards ? &attempt->record.grant : NULL);
    json_object_set_new(json, "attempt",
                        json_known(has_cards ? job_progress_of(job)->attempts + 1 : UNKNOWN));
    return json;
}

json_t *event_of_spec(const char *event, struct job_id id, const struct job_spec *spec,
                      enum job_state state, const char *reason)
{
    AUTO_OUTCOME struct job_outcome outcome = job_outcome_of(state, reason);
    outcome.exit_code = state == JOB_DONE ? 0 : UNKNOWN;
    AUTO_FREE char *name = id.index == NO_INDEX
                               ? xstrdup(spec->name)
                               : job_name_of(spec->name, &spec->exec.grid, id.index);
    json_t *json = job_event(event, id, name, spec->owner, &outcome, NULL);
    json_object_set_new(json, "attempt", json_null());
    return json;
}

json_t *event_of_health(const struct gpu *gpu, const char *previous_health)
{
    return json_pack("{ss so so so ss ss so}", "event", "health_change", "uuid",
                     json_nonempty(gpu->uuid), "index", json_known(gpu->index), "model",
                     json_nonempty(gpu->name), "health", health_name(gpu->health),
                     "previous_health", previous_health, "reason",
                     json_nonempty(gpu->health_reason));
}

int events_add(struct manager *m, json_t *event, struct error *err)
{
    AUTO_FREE char *body = json_compact(event);
    json_decref(event);
    struct event_row row = {m->last_event + 1, m->clock.wall_ms(), body};
    if (store_add_event(m->store, &row, err) < 0)
        return -1;
    m->last_event = row.seq;
    return 0;
}

/* Takes over `event`. If the store refuses, the next call finds the same change. */
static void tell(struct manager *m, const char *key, const char *state, json_t *event)
{
    AUTO_JSON json_t *owned = event;
    if (transaction_begin(m->store, NULL) < 0)
        return;
    int result = events_add(m, TAKE(owned), NULL) < 0
                     ? -1
                     : store_kv_put(m->store, NAMESPACE, key, state, NULL);
    if (transaction_end(m->store, result, NULL) < 0)
        return;
    free(map_remove(&m->health_told, key));
    map_put(&m->health_told, key, xstrdup(state));
}

void events_note_cards(struct manager *m, const struct node *node)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        const char *told = map_get(&m->health_told, gpu->uuid), *health = health_name(gpu->health);
        const char *previous = told ? told : health_name(HEALTH_HEALTHY);
        if (!*gpu->uuid || string_equal(previous, health))
            continue;
        json_t *event = event_of_health(gpu, previous);
        json_object_set_new(event, "host", json_from_bytes(node->name));
        tell(m, gpu->uuid, health, event);
    }
}

void events_note_host(struct manager *m, const char *host, const char *state, const char *reason)
{
    const char *previous = map_get(&m->health_told, host);
    /* A host that is in no cluster has not arrived from anywhere. */
    if (previous ? string_equal(previous, state)
                 : !m->executor->remote && string_equal(state, "up"))
        return;
    tell(m, host, state,
         json_pack("{ss so ss ss? so}", "event", "host_change", "host", json_from_bytes(host),
                   "state", state, "previous_state",
                   previous || m->executor->remote ? previous : "up", "reason",
                   json_nonempty(reason)));
}

static void name_user(struct manager *m, json_t *event)
{
    int64_t uid = json_get_integer(event, "user", UNKNOWN);
    if (uid != UNKNOWN)
        json_object_set_new(event, "user", json_from_bytes(user_get(m, (uid_t)uid)->name.text));
}

void event_prepare_for_hook(struct manager *m, json_t *event)
{
    name_user(m, event);
    json_object_del(event, "attempt");
}

static void load_body(const struct event_row *row, void *event)
{
    *(json_t **)event =
        json_pack("{sI so?}", "seq", (json_int_t)row->seq, "body", json_loads(row->body, 0, NULL));
}

json_t *events_load_for_hook(struct manager *m, int64_t seq, struct error *err)
{
    AUTO_JSON json_t *found = NULL;
    if (store_each_event(m->store, seq - 1, 0, 1, load_body, &found, err) < 0)
        return NULL;
    json_t *event = json_object_get(found, "body");
    if (json_get_integer(found, "seq", 0) != seq || !json_is_object(event)) {
        error_set(err, ERROR_NOT_FOUND, "its event is no longer in the history");
        return NULL;
    }
    event_prepare_for_hook(m, event);
    return json_incref(event);
}

void event_add_variables(json_t *event, struct strings *changes)
{
    const char *key;
    json_t *value;
    json_object_foreach (event, key, value) {
        AUTO_FREE char *bytes = json_is_integer(value)
                                    ? xasprintf("%lld", json_integer_value(value))
                                    : json_to_bytes(value);
        AUTO_FREE char *name = xasprintf("GPULOT_HOOK_%s", key);
        for (char *c = name; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        strings_addf(changes, "%s=%s", name, bytes ? bytes : "");
    }
}

struct page {
    struct manager *manager;
    json_t *events;
    int64_t last;
};

static void add_to_page(const struct event_row *row, void *context)
{
    struct page *page = context;
    json_t *event =
        json_pack("{sI so}", "seq", (json_int_t)row->seq, "time", json_time(row->time_ms));
    json_object_update_new(event, json_loads(row->body, 0, NULL));
    name_user(page->manager, event);
    json_array_append_new(page->events, event);
    page->last = row->seq;
}

int handle_events(struct manager *m, struct rpc *rpc, struct error *err)
{
    const json_t *body = rpc->request.body;
    struct page page = {m, .events = json_array()};
    json_object_set_new(rpc->reply.body, "events", page.events);
    int64_t after = json_get_integer(body, "after", 0);
    if (after < m->last_event &&
        store_each_event(m->store, after, json_get_integer(body, "since_ms", 0), PAGE_EVENTS,
                         add_to_page, &page, err) < 0)
        return -1;
    bool more = json_array_size(page.events) == PAGE_EVENTS;
    return json_object_update_new(rpc->reply.body,
                                  json_pack("{sb sI}", "more", more, "after",
                                            (json_int_t)(more ? page.last : m->last_event)));
}

static void add_if_end(const struct event_row *row, void *page)
{
    /* A quote within a name or a reason is escaped, so only the event's own key can match. */
    if (strstr(row->body, "\"event\":\"job_end\""))
        add_to_page(row, page);
}

int events_list_ends(struct manager *m, size_t most, json_t *ends, struct error *err)
{
    AUTO_JSON json_t *found = json_array();
    if (most && store_each_event(m->store, MAX(m->last_event - RECENT_EVENTS, 0), 0, RECENT_EVENTS,
                                 add_if_end, &(struct page){m, .events = found}, err) < 0)
        return -1;
    for (size_t i = json_array_size(found); i-- > 0 && json_array_size(ends) < most;)
        json_array_append(ends, json_array_get(found, i));
    return 0;
}
