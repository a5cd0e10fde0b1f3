#include "job/launch.h"

#include "base/alloc.h"

void job_launch_clear(struct job_launch *launch)
{
    job_spec_clear(&launch->spec);
    free(launch->line);
    free(launch->script);
    json_decref(launch->tasks);
    json_decref(launch->event);
    text_clear(&launch->environment);
    strings_clear(&launch->variables);
    strings_clear(&launch->hosts);
    *launch = JOB_LAUNCH_INIT;
}

json_t *job_launch_manifest(const struct job_launch *launch, const struct request *request)
{
    if (!launch->spec.exec.wants_manifest)
        return NULL;
    json_t *manifest = json_pack(
        "{ss sI so so sO* si}", "id", job_id_label(launch->id).text, "time_limit_s",
        (json_int_t)request->time_limit_s, "name", json_from_bytes(launch->spec.name), "script",
        json_from_bytes(launch->script), "tasks", launch->tasks, "rank", launch->rank);
    json_object_set_new(manifest, "rendezvous", rendezvous_to_json(&launch->rendezvous));
    job_spec_add_details(&launch->spec, request, true, manifest);
    return manifest;
}
