#include "job/status.h"

#include "base/alloc.h"

struct job_outcome job_outcome_of(enum job_state state, const char *reason)
{
    return (struct job_outcome){state, xstrdup(reason), UNKNOWN, UNKNOWN, UNKNOWN};
}

void job_outcome_clear(struct job_outcome *outcome)
{
    free(TAKE(outcome->reason));
}

json_t *job_outcome_to_json(const struct job_outcome *outcome)
{
    return json_pack("{ss so so so so}", "state", job_state_name(outcome->state), "reason",
                     json_nonempty(outcome->reason), "exit_code", json_known(outcome->exit_code),
                     "signal", json_known(outcome->signal), "ended_ms",
                     json_known(outcome->ended_ms));
}

struct job_outcome job_outcome_from_json(const json_t *json)
{
    enum job_state state = job_state_of(json);
    return (struct job_outcome){
        .state = state == JOB_STATE_COUNT || state == JOB_HELD ? JOB_LOST : state,
        .reason = json_get_bytes(json, "reason"),
        .exit_code = (int)json_get_integer(json, "exit_code", UNKNOWN),
        .signal = (int)json_get_integer(json, "signal", UNKNOWN),
        .ended_ms = json_get_integer(json, "ended_ms", UNKNOWN),
    };
}

json_t *rendezvous_to_json(const struct rendezvous *rendezvous)
{
    if (!rendezvous->port)
        return NULL;
    return json_pack("{so si}", "address", json_from_bytes(rendezvous->address), "port",
                     rendezvous->port);
}

struct rendezvous rendezvous_from_json(const json_t *json)
{
    struct rendezvous rendezvous = {.port = (int)json_get_integer(json, "port", 0)};
    JSON_COPY_BYTES(rendezvous.address, json, "address");
    return rendezvous;
}

static const char *const obstacle_names[] = {
    [OBSTACLE_LASTING] = "lasting", [OBSTACLE_PASSING] = "passing"};

const char *start_obstacle_name(enum start_obstacle obstacle)
{
    return obstacle_names[obstacle];
}

enum start_obstacle start_obstacle_from_name(const char *name)
{
    return (enum start_obstacle)MAX(string_index(obstacle_names, ARRAY_LEN(obstacle_names), name),
                                    OBSTACLE_NONE);
}

void node_status_clear(struct node_status *status)
{
    job_outcome_clear(&status->outcome);
    attempt_record_clear(&status->record);
}

json_t *node_status_to_json(const struct node_status *status)
{
    const struct attempt_record *record = &status->record;
    json_t *json = job_outcome_to_json(&status->outcome);
    json_object_update_new(
        json,
        json_pack("{ss so sb sb sb ss* so* so*}", "token", record->token, "started_ms",
                  json_known(status->started_ms), "began", status->began, "ready", status->ready,
                  "refused", status->refused, "obstacle", start_obstacle_name(status->obstacle),
                  "rendezvous", rendezvous_to_json(&status->rendezvous), "run",
                  record->grant.task_count ? attempt_record_to_json(record) : NULL));
    const struct launch_receipt *receipt = &status->receipt;
    if (receipt->stamp_ms)
        json_object_set_new(json, "receipt",
                            json_pack("{sI ss sI sb}", "stamp", (json_int_t)receipt->stamp_ms, "id",
                                      job_id_label(receipt->id).text, "uid",
                                      (json_int_t)receipt->owner, "spans", receipt->multi_node));
    return json;
}

void node_status_from_json(struct node_status *status, const json_t *json)
{
    *status = (struct node_status){
        .outcome = job_outcome_from_json(json),
        .started_ms = json_get_integer(json, "started_ms", UNKNOWN),
        .began = json_get_bool(json, "began"),
        .ready = json_get_bool(json, "ready"),
        .refused = json_get_bool(json, "refused"),
        .obstacle = start_obstacle_from_name(json_get_string(json, "obstacle", "")),
        .rendezvous = rendezvous_from_json(json_object_get(json, "rendezvous")),
    };
    if (attempt_record_from_json(&status->record, json_object_get(json, "run"), NULL) < 0)
        attempt_record_clear(&status->record);
    STRING_COPY(status->record.token, json_get_string(json, "token", ""));
    const json_t *receipt = json_object_get(json, "receipt");
    struct job_id id;
    if (receipt && job_id_from_json(json_object_get(receipt, "id"), &id, NULL) == 0)
        status->receipt = (struct launch_receipt){json_get_integer(receipt, "stamp", 0), id,
                                                  (uid_t)json_get_integer(receipt, "uid", UNKNOWN),
                                                  json_get_bool(receipt, "spans")};
}
