#include "job/progress.h"

#include "base/alloc.h"
#include "base/json.h"

void job_progress_clear(struct job_progress *progress)
{
    free(progress->preempted);
    *progress = (struct job_progress){0};
}

void job_progress_copy(struct job_progress *copy, const struct job_progress *progress)
{
    *copy = *progress;
    copy->preempted = NULL;
    copy->preempted_count = 0;
    for (size_t i = 0; i < progress->preempted_count; i++)
        *ARRAY_PUSH(copy->preempted, copy->preempted_count) = progress->preempted[i];
}

void job_progress_add_preempted(struct job_progress *progress, struct job_id id)
{
    bool known = false;
    for (size_t i = 0; i < progress->preempted_count; i++)
        known = known || job_id_equal(progress->preempted[i], id);
    if (!known && progress->preempted_count < PREEMPTED_KEPT_MOST)
        *ARRAY_PUSH(progress->preempted, progress->preempted_count) = id;
}

json_t *job_progress_preempted_to_json(const struct job_progress *progress)
{
    json_t *ids = json_array();
    for (size_t i = 0; i < progress->preempted_count; i++)
        json_array_append_new(ids, job_id_to_json(progress->preempted[i]));
    return ids;
}

char *job_progress_encode(const struct job_progress *progress)
{
    if (!progress->attempts && !progress->retries && !progress->preempted_count &&
        !progress->nonce && !progress->requeued_ms)
        return NULL;
    AUTO_JSON json_t *json =
        json_pack("{sI si si sI so so sI}", "requeued_ms", (json_int_t)progress->requeued_ms,
                  "attempts", progress->attempts, "retries", progress->retries, "not_before_ms",
                  (json_int_t)progress->not_before_ms, "preempted_by",
                  job_id_to_json(progress->preempted_by), "preempted",
                  job_progress_preempted_to_json(progress), "nonce", (json_int_t)progress->nonce);
    return json_compact(json);
}

void job_progress_decode(struct job_progress *progress, const char *text)
{
    AUTO_JSON json_t *json = text ? json_loads(text, 0, NULL) : NULL;
    *progress = (struct job_progress){
        .attempts = (int)json_get_integer(json, "attempts", 0),
        .retries = (int)json_get_integer(json, "retries", 0),
        .not_before_ms = json_get_integer(json, "not_before_ms", 0),
        .preempted_by = job_id_of_key(json, "preempted_by"),
        .requeued_ms = json_get_integer(json, "requeued_ms", 0),
        .nonce = json_get_integer(json, "nonce", 0),
    };
    const json_t *ids = json_object_get(json, "preempted");
    struct job_id id;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        if (job_id_from_json(json_array_get(ids, i), &id, NULL) == 0)
            job_progress_add_preempted(progress, id);
    }
}
