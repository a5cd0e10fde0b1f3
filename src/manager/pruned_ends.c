#include "manager/pruned_ends.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/json.h"

#define NAMESPACE "pruned_ends"

json_t *unsuccessful_to_json(const struct job_row *row)
{
    return json_pack("{ss ss so}", "id", job_id_label(row->id).text, "state",
                     job_state_name(row->status.state), "reason",
                     json_from_bytes(row->status.reason));
}

void pruned_ends_add(struct pruned_ends *ends, const struct job_row *row)
{
    const struct job_status *status = &row->status;
    if (status->state == JOB_DONE || row->submission.foreground || row->retried_as != UNKNOWN)
        return;
    struct pruned_end *end =
        &ends->of_kind[status->state == JOB_CANCELLED ? PRUNED_CANCELLED : PRUNED_FAILED];
    ends->owner = row->submission.owner;
    if (end->last && status->ended_ms <= end->ended_ms)
        return;
    json_decref(end->last);
    end->last = unsuccessful_to_json(row);
    end->ended_ms = status->ended_ms;
}

static struct label key_of(uid_t owner, enum pruned_kind kind)
{
    struct label key;
    snprintf(key.text, sizeof key.text, "%u %s", owner,
             kind == PRUNED_FAILED ? "failed" : "cancelled");
    return key;
}

int pruned_ends_load(struct manager *m, uid_t owner, enum pruned_kind kind, struct pruned_end *end,
                     struct error *err)
{
    AUTO_TEXT struct text text = {0};
    int result = store_kv_get(m->store, NAMESPACE, key_of(owner, kind).text, &text, err);
    AUTO_JSON json_t *json = json_loads(text_get(&text), 0, NULL);
    *end = (struct pruned_end){json_get_integer(json, "ended_ms", 0),
                               json_incref(json_object_get(json, "last"))};
    return result;
}

static int store_if_later(struct manager *m, uid_t owner, enum pruned_kind kind,
                          const struct pruned_end *end, struct error *err)
{
    struct pruned_end stored;
    int result = pruned_ends_load(m, owner, kind, &stored, err);
    json_decref(stored.last);
    if (result < 0 || stored.ended_ms > end->ended_ms)
        return result;
    AUTO_JSON json_t *json =
        json_pack("{sI sO}", "ended_ms", (json_int_t)end->ended_ms, "last", end->last);
    AUTO_FREE char *text = json_compact(json);
    return store_kv_put(m->store, NAMESPACE, key_of(owner, kind).text, text, err);
}

int pruned_ends_store(struct manager *m, struct pruned_ends *ends, struct error *err)
{
    int result = 0;
    for (enum pruned_kind kind = 0; kind < PRUNED_KIND_COUNT; kind++) {
        AUTO_JSON json_t *last = ends->of_kind[kind].last;
        if (last && result == 0)
            result = store_if_later(m, ends->owner, kind, &ends->of_kind[kind], err);
    }
    *ends = (struct pruned_ends){0};
    return result;
}
