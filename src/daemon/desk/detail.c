#include "daemon/desk/detail.h"

#include "base/alloc.h"
#include "daemon/desk/scene.h"
#include "request/grant_json.h"

/* A group that was split is still one to whoever asked for it. */
static int group_as_asked(const json_t *request, int group)
{
    const json_t *groups = json_object_get(request, "groups");
    int asked = group;
    for (int i = 1; i <= group; i++)
        asked -= json_get_bool(json_array_get(groups, (size_t)i), "continues");
    return asked;
}

json_t *detail_tasks(const struct daemon *d, const struct grant *grant, const char *request_text)
{
    AUTO_JSON json_t *request = grant->task_count > 1 ? json_loads(request_text, 0, NULL) : NULL;
    json_t *tasks = json_array();
    for (size_t i = 0; i < grant->task_count; i++) {
        const struct grant_task *task = &grant->tasks[i];
        json_array_append_new(tasks, json_pack("{ss si sI s[]}", "host", task->host, "group",
                                               group_as_asked(request, task->group), "cpu_milli",
                                               (json_int_t)task->cpu_milli, "gpus"));
    }
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *part = &grant->gpus[i];
        const struct gpu *gpu = granted_card(d, grant, part);
        json_array_append_new(json_object_get(json_array_get(tasks, (size_t)part->task), "gpus"),
                              json_pack("{so so}", "uuid", json_from_bytes(part->uuid), "index",
                                        json_known(gpu ? gpu->index : UNKNOWN)));
    }
    return tasks;
}

void detail_add(const struct daemon *d, const struct job_row *row, bool with_notes, json_t *report)
{
    static const char *const keys[] = {"tags", "requeue", "not_before_ms"};
    AUTO_JSON json_t *terms = json_loads(row->submission.terms, 0, NULL);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_object_set(report, keys[i], json_object_get(terms, keys[i]));
    if (with_notes)
        json_object_set(report, "notes", json_object_get(terms, "notes"));
    AUTO_JSON json_t *run = row->progress.run ? json_loads(row->progress.run, 0, NULL) : NULL;
    AUTO_GRANT struct grant grant = {0};
    if (run && grant_from_json(json_object_get(run, "grant"), &grant, NULL) == 0)
        json_object_set_new(report, "tasks", detail_tasks(d, &grant, row->submission.request));
    const struct job *job = job_find(d, row->id);
    if (job && job_request(job)->max_tenants)
        json_object_set_new(report, "max_tenants", json_integer(job_request(job)->max_tenants));
    if (job && job_request(job)->mode != COMPUTE_MODE_UNKNOWN)
        json_object_set_new(report, "mode", json_string(compute_mode_name(job_request(job)->mode)));
    if (job && (job->submission->unmet_count || job->submission->not_before_ms))
        json_object_set_new(report, "waits_for",
                            json_string(job->submission->unmet_count ? "job" : "time"));
}

json_t *detail_manifest(const struct daemon *d, const struct job *job, const struct job_row *row,
                        const char *script)
{
    json_t *manifest =
        json_pack("{ss sI so so}", "id", job_id_label(row->id).text, "time_limit_s",
                  (json_int_t)job_request(job)->time_limit_s, "name",
                  json_from_bytes(row->submission.name), "script", json_from_bytes(script));
    detail_add(d, row, true, manifest);
    return manifest;
}
