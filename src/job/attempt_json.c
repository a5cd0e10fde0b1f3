/* The stored form of an attempt: its record, with the hosts' progress under "span". */
#include "base/alloc.h"
#include "job/attempt.h"

void signal_log_add(struct signal_log *log, struct job_signal signal)
{
    int64_t number = log->count ? log->entries[log->count - 1].number + 1 : 1;
    if (log->count == SIGNAL_LOG_SIZE)
        memmove(log->entries, log->entries + 1, --log->count * sizeof *log->entries);
    log->entries[log->count++] = (struct logged_signal){number, signal};
}

json_t *signal_log_to_json(const struct signal_log *log)
{
    json_t *list = json_array();
    for (const struct logged_signal *entry = log->entries; entry < log->entries + log->count;
         entry++) {
        json_t *target = entry->signal.target ? json_integer(entry->signal.target) : NULL;
        json_array_append_new(
            list, json_pack("[Iio*]", (json_int_t)entry->number, entry->signal.number, target));
    }
    return list;
}

void signal_log_from_json(struct signal_log *log, const json_t *json)
{
    log->count = MIN(json_array_size(json), SIGNAL_LOG_SIZE);
    for (size_t i = 0; i < log->count; i++) {
        const json_t *entry = json_array_get(json, i);
        log->entries[i] = (struct logged_signal){
            json_integer_value(json_array_get(entry, 0)),
            {(int)json_integer_value(json_array_get(entry, 1)),
             (int)(json_integer_value(json_array_get(entry, 2)) & SIGNAL_TARGET_MAX)}};
    }
}

char *attempt_encode(const struct attempt *attempt)
{
    json_t *hosts = json_object();
    for (size_t i = 0; i < attempt->host_count; i++) {
        const struct attempt_host *host = &attempt->hosts[i];
        json_object_set_new(hosts, host->name,
                            json_pack("{sb sb}", "ready", host->ready, "ended", host->ended));
    }
    bool cancelled = attempt->stop.cause == STOP_CANCELLED;
    json_t *progress = json_pack(
        "{so sb sb sb sb so so so so* so*}", "parts", hosts, "going", attempt->may_begin, "no_wait",
        attempt->no_wait, "began", attempt->began, "decided", attempt->decided, "end",
        job_outcome_to_json(&attempt->outcome), "ended_ms", json_known(attempt->outcome.ended_ms),
        "signals", signal_log_to_json(&attempt->signals), "rendezvous",
        rendezvous_to_json(&attempt->rendezvous), "cancelled",
        cancelled ? json_from_bytes(attempt->stop.reason) : NULL);
    if (attempt->comeback)
        json_object_set_new(progress, "comes_back", json_true());
    if (attempt->overtook.number)
        json_object_set_new(progress, "overtook", job_id_to_json(attempt->overtook));
    if (attempt->end_by_ms)
        json_object_set_new(progress, "end_by_ms", json_integer(attempt->end_by_ms));
    if (attempt->idle_warned_ms)
        json_object_set_new(progress, "idle_warned_ms", json_integer(attempt->idle_warned_ms));
    if (attempt->restored)
        json_object_set_new(progress, "restored", json_true());
    AUTO_JSON json_t *json = attempt_record_to_json(&attempt->record);
    json_object_set_new(json, "span", progress);
    return json_compact(json);
}

static void read_progress(struct attempt *attempt, const json_t *progress)
{
    for (size_t i = 0; i < attempt->host_count; i++) {
        struct attempt_host *host = &attempt->hosts[i];
        const json_t *stored = json_object_get(json_object_get(progress, "parts"), host->name);
        host->ready = json_get_bool(stored, "ready");
        host->ended = json_get_bool(stored, "ended");
    }
    attempt->may_begin = attempt->may_begin || json_get_bool(progress, "going");
    attempt->no_wait = json_get_bool(progress, "no_wait");
    attempt->restored = json_get_bool(progress, "restored");
    attempt->end_by_ms = json_get_integer(progress, "end_by_ms", 0);
    attempt->idle_warned_ms = json_get_integer(progress, "idle_warned_ms", 0);
    attempt->began = json_get_bool(progress, "began");
    attempt->decided = json_get_bool(progress, "decided");
    attempt->outcome = job_outcome_from_json(json_object_get(progress, "end"));
    attempt->outcome.ended_ms = json_get_integer(progress, "ended_ms", UNKNOWN);
    attempt->rendezvous = rendezvous_from_json(json_object_get(progress, "rendezvous"));
    signal_log_from_json(&attempt->signals, json_object_get(progress, "signals"));
    AUTO_FREE char *cancelled = json_get_bytes(progress, "cancelled");
    if (cancelled)
        stop_set(&attempt->stop, STOP_CANCELLED, cancelled);
    if (cancelled && json_get_bool(progress, "comes_back"))
        attempt->comeback = attempt->record.preempted ? COMEBACK_PREEMPTED : COMEBACK_REQUEUE;
    attempt->overtook = job_id_of_key(progress, "overtook");
}

struct attempt *attempt_decode(const char *text, enum job_state state, const char *reason,
                               int64_t started_ms, struct error *err)
{
    AUTO_JSON json_t *json = json_loads(text ? text : "", 0, NULL);
    AUTO_RECORD struct attempt_record record = {0};
    if (attempt_record_from_json(&record, json, err) < 0)
        return NULL;
    if (strlen(record.token) != TOKEN_SIZE - 1 || !record.grant.task_count) {
        error_set(err, ERROR_INVALID, "its stored attempt is damaged");
        return NULL;
    }
    struct attempt *attempt = attempt_new(record.token, &record.grant, started_ms);
    attempt_record_clear(&attempt->record);
    attempt_record_copy(&attempt->record, &record);
    /* On one host, release 0.1.0 stored no progress. */
    read_progress(attempt, json_object_get(json, "span"));
    enum stop_cause cause = attempt_record_stop_cause(&record, state, reason);
    if (!attempt->stop.cause && cause)
        stop_set(&attempt->stop, attempt->host_count > 1 ? STOP_PEER_ENDED : cause, reason);
    return attempt;
}
