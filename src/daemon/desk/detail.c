#include "daemon/desk/detail.h"

#include "base/alloc.h"
#include "request/grant_json.h"

static json_t *tasks_to_json(const struct daemon *d, const char *run_text)
{
    AUTO_JSON json_t *run = json_loads(run_text, 0, NULL);
    AUTO_GRANT struct grant grant = {0};
    IGNORE(grant_from_json(json_object_get(run, "grant"), &grant, NULL));
    json_t *tasks = json_array();
    for (const struct grant_task *task = grant.tasks; task < grant.tasks + grant.task_count; task++)
        json_array_append_new(tasks,
                              json_pack("{ss si sI s[]}", "host", task->host, "group", task->group,
                                        "cpu_milli", (json_int_t)task->cpu_milli, "gpus"));
    for (const struct grant_gpu *part = grant.gpus; part < grant.gpus + grant.gpu_count; part++) {
        const struct gpu *gpu = d->node ? node_find(d->node, part->uuid, NULL) : NULL;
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
    if (row->progress.run)
        json_object_set_new(report, "tasks", tasks_to_json(d, row->progress.run));
    const struct job *job = job_find(d, row->id);
    if (job && job_request(job)->max_tenants)
        json_object_set_new(report, "max_tenants", json_integer(job_request(job)->max_tenants));
    if (job && (job->submission->unmet_count || job->submission->not_before_ms))
        json_object_set_new(report, "waits_for",
                            json_string(job->submission->unmet_count ? "job" : "time"));
}

struct filling {
    const struct daemon *daemon;
    json_t *manifest;
};

static int fill_manifest(const struct job_row *row, void *context, struct error *err)
{
    const struct filling *filling = context;
    AUTO_FREE char *script = NULL;
    if (store_script(filling->daemon->store, row->id.number, &script, err) < 0)
        return -1;
    detail_add(filling->daemon, row, true, filling->manifest);
    json_object_update_new(filling->manifest,
                           json_pack("{so so}", "name", json_from_bytes(row->submission.name),
                                     "script", json_from_bytes(script)));
    return 0;
}

int detail_add_manifest(const struct daemon *d, const struct job *job, json_t *order,
                        struct error *err)
{
    if (!job->submission->tagged)
        return 0;
    json_t *manifest = json_pack("{ss sI}", "id", job_id_label(job->ticket.id).text, "time_limit_s",
                                 (json_int_t)job_request(job)->time_limit_s);
    json_object_set_new(order, "manifest", manifest);
    struct job_filter filter = job_filter_id(job->ticket.id);
    return store_each(d->store, &filter, fill_manifest, &(struct filling){d, manifest}, err);
}
