#include "job/record.h"

#include "base/alloc.h"
#include "request/grant_json.h"

void attempt_record_clear(struct attempt_record *record)
{
    grant_clear(&record->grant);
    job_usage_clear(&record->usage);
    free(record->visitors);
    *record = (struct attempt_record){0};
}

void attempt_record_copy_visitors(struct attempt_record *record, const struct attempt_record *other)
{
    record->visitor_count = 0;
    for (size_t i = 0; i < other->visitor_count; i++)
        *ARRAY_PUSH(record->visitors, record->visitor_count) = other->visitors[i];
}

void attempt_record_copy(struct attempt_record *copy, const struct attempt_record *record)
{
    *copy = *record;
    copy->grant = (struct grant){0};
    copy->usage = (struct job_usage){0};
    copy->visitors = NULL;
    attempt_record_copy_visitors(copy, record);
    grant_copy(&copy->grant, &record->grant);
    for (size_t i = 0; i < record->usage.count; i++)
        *job_usage_open(&copy->usage, i) = record->usage.cards[i];
}

static json_t *true_or_null(bool flag)
{
    return flag ? json_true() : NULL;
}

static json_t *visitors_to_json(const struct attempt_record *record)
{
    json_t *pairs = record->visitor_count ? json_array() : NULL;
    for (size_t i = 0; i < record->visitor_count; i++)
        json_array_append_new(pairs, json_pack("[iI]", record->visitors[i].pid,
                                               (json_int_t)record->visitors[i].start_ticks));
    return pairs;
}

json_t *attempt_record_to_json(const struct attempt_record *record)
{
    json_t *json = json_pack("{so ss ss sI sb}", "grant", grant_to_json(&record->grant), "token",
                             record->token, "boot", record->boot, "since_ticks",
                             (json_int_t)record->since_ticks, "confined", record->confined);
    if (record->usage.count)
        json_object_set_new(json, "footprint", job_usage_to_json(&record->usage));
    if (record->share_level != SHARE_WARN)
        json_object_set_new(json, "share_level",
                            json_string(share_level_name(record->share_level)));
    if (record->stop_cause)
        json_object_set_new(json, "stop_cause", json_string(stop_cause_name(record->stop_cause)));
    if (record->preempted_by.number)
        json_object_set_new(json, "preempted_by", job_id_to_json(record->preempted_by));
    if (record->preempted)
        json_object_set_new(json, "preempted", json_true());
    if (record->pid)
        json_object_set_new(json, "pid", json_integer(record->pid));
    json_object_update_new(
        json, json_pack("{so* so* so*}", "steerable", true_or_null(record->steerable), "warned",
                        true_or_null(record->warned), "visitors", visitors_to_json(record)));
    /* Release 0.1.0 reads and writes only these two causes. */
    if (record->stop_cause == STOP_CARD_FAILED)
        json_object_set_new(json, "hardware_failure", json_true());
    if (record->stop_cause == STOP_OVERRUN)
        json_object_set_new(json, "overran", json_true());
    return json;
}

int attempt_record_from_json(struct attempt_record *record, const json_t *json, struct error *err)
{
    STRING_COPY(record->token, json_get_string(json, "token", ""));
    STRING_COPY(record->boot, json_get_string(json, "boot", ""));
    record->since_ticks = json_get_integer(json, "since_ticks", 0);
    record->confined = json_get_bool(json, "confined");
    record->preempted_by = job_id_of_key(json, "preempted_by");
    record->preempted = json_get_bool(json, "preempted") || record->preempted_by.number;
    record->steerable = json_get_bool(json, "steerable");
    record->pid = (pid_t)json_get_integer(json, "pid", 0);
    record->warned = json_get_bool(json, "warned");
    const json_t *visitors = json_object_get(json, "visitors");
    for (size_t i = 0; i < json_array_size(visitors); i++) {
        const json_t *pair = json_array_get(visitors, i);
        *ARRAY_PUSH(record->visitors, record->visitor_count) =
            (struct process){(pid_t)json_integer_value(json_array_get(pair, 0)),
                             json_integer_value(json_array_get(pair, 1))};
    }
    job_usage_from_json(&record->usage, json_object_get(json, "footprint"));
    IGNORE(share_level_parse(json_get_string(json, "share_level", ""), &record->share_level, NULL));
    record->stop_cause = json_get_bool(json, "hardware_failure") ? STOP_CARD_FAILED
                         : json_get_bool(json, "overran")
                             ? STOP_OVERRUN
                             : stop_cause_from_name(json_get_string(json, "stop_cause", ""));
    return grant_from_json(json_object_get(json, "grant"), &record->grant, err);
}

void attempt_record_decode(struct attempt_record *record, const char *text)
{
    AUTO_JSON json_t *json = text ? json_loads(text, 0, NULL) : NULL;
    if (json && attempt_record_from_json(record, json, NULL) < 0)
        attempt_record_clear(record);
}

enum stop_cause attempt_record_stop_cause(const struct attempt_record *record, enum job_state state,
                                          const char *reason)
{
    if (state != JOB_CLEARING || !reason)
        return STOP_NONE;
    return record->stop_cause ? record->stop_cause : STOP_CANCELLED;
}
