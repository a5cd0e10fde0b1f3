#include "pbs/job.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "pbs/notation.h"
#include "request/request_json.h"

/* Our part of a job's tags and notes. Keys in it may be added, and never changed: a job can wait
 * through an upgrade. */
#define OURS "pbs"

/* An administrator can write a job's tags, so no other option may come from there. */
static json_t *scheduling_options(const json_t *options)
{
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(options); i++) {
        json_t *pair = json_array_get(options, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        if (name && pbs_option_schedules(name))
            json_array_append(kept, pair);
    }
    return kept;
}

void pbs_job_read(struct pbs_job *job, const json_t *object)
{
    const json_t *notes = json_object_get(json_object_get(object, "notes"), OURS);
    *job = (struct pbs_job){
        .id = {0, NO_INDEX},
        .name = json_get_bytes(object, "name"),
        .tags = json_object_get(json_object_get(object, "tags"), OURS),
        .tasks = json_object_get(object, "tasks"),
        .directory = json_get_bytes(notes, "directory"),
        .home = json_get_bytes(notes, "home"),
        .server = json_get_bytes(notes, "server"),
    };
    job->submit_host = json_get_bytes(job->tags, "from");
    if (!job->name)
        job->name = xstrdup("");
    if (!job->home || !job->server)
        free(TAKE(job->directory));
    IGNORE(job_id_parse(json_get_string(object, "id", ""), &job->id, NULL));
    pbs_options_from_json(&job->options, json_object_get(notes, "options"));
    AUTO_JSON json_t *altered = scheduling_options(json_object_get(job->tags, "altered"));
    pbs_options_from_json(&job->options, notes ? altered : NULL);
    json_to_strings(json_object_get(notes, "mail_command"), &job->mail_command);
}

void pbs_job_clear(struct pbs_job *job)
{
    free(job->name);
    pbs_options_clear(&job->options);
    free(job->directory);
    free(job->home);
    free(job->server);
    free(job->submit_host);
    strings_clear(&job->mail_command);
}

static json_t *tags_of(const struct pbs_job *origin, const struct pbs_plan *plan)
{
    const struct pbs_resources *resources = &plan->resources;
    json_t *resource_list = json_object(), *chunks = json_array();
    for (size_t i = 0; i < plan->options.count; i++) {
        const struct pbs_option *option = &plan->options.items[i];
        if (string_starts(option->name, "l."))
            json_object_set_new(resource_list, option->name + 2, json_from_bytes(option->value));
    }
    if (resources->mode)
        json_object_set_new(resource_list, "gpu_mode", json_string(pbs_mode_name(resources->mode)));
    for (size_t i = 0; i < resources->chunk_count; i++) {
        const struct pbs_chunk *chunk = &resources->chunks[i];
        json_array_append_new(chunks, json_pack("{so so so}", "slots", json_known(chunk->slots),
                                                "cpus", json_known(chunk->cpus), "threads",
                                                json_known(chunk->threads)));
    }
    struct pbs_totals totals = pbs_resources_totals(resources);
    return json_pack("{ss so so so so so so}", "queue", plan->queue, "resources", resource_list,
                     "hosts", json_known(resources->hosts), "cpus", json_known(totals.cpus),
                     "ram_mib", json_known(totals.ram_mib), "chunks", chunks, "from",
                     json_from_bytes(origin->submit_host));
}

void pbs_job_write(json_t *body, const struct pbs_job *origin, const struct pbs_plan *plan,
                   const struct request *request)
{
    json_t *notes = json_pack(
        "{so so so so so}", "options", pbs_options_to_json(&origin->options), "directory",
        json_from_bytes(origin->directory), "home", json_from_bytes(origin->home), "server",
        json_from_bytes(origin->server), "mail_command", json_from_strings(&origin->mail_command));
    const char *name = pbs_option_value(&origin->options, "N");
    json_object_update_new(body,
                           json_pack("{so so s{so} s{so} sI}", "name",
                                     json_from_bytes(name ? name : origin->name), "request",
                                     request_to_json(request), "tags", OURS, tags_of(origin, plan),
                                     "notes", OURS, notes, "priority", (json_int_t)plan->priority));
    if (!pbs_option_find(&origin->options, "I"))
        json_object_set_new(body, "requeue", json_boolean(plan->rerunnable));
    /* PBS Pro has projects of its own. Torque has only accounts. */
    const char *account =
        pbs_option_value(&origin->options, pbs_option_find(&origin->options, "P") ? "P" : "A");
    if (account)
        json_object_set_new(body, "account", json_from_bytes(account));
    if (plan->after)
        json_object_set(body, "after", plan->after);
    if (plan->not_before_s != UNKNOWN)
        json_object_set_new(body, "not_before_ms", json_integer(plan->not_before_s * 1000));
    if (plan->grace_s != UNKNOWN)
        json_object_set_new(body, "grace_s", json_integer(plan->grace_s));
}

void pbs_job_keep_execution(json_t *body)
{
    const json_t *notes = json_object_get(json_object_get(body, "notes"), OURS);
    json_object_set_new(json_object_get(json_object_get(body, "tags"), OURS), "altered",
                        scheduling_options(json_object_get(notes, "options")));
    json_object_del(body, "notes");
    json_object_del(body, "name");
}

char *pbs_job_name(const struct pbs_job *job)
{
    return job->id.index == NO_INDEX ? xstrdup(job->name)
                                     : xasprintf("%s-%d", job->name, job->id.index);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *pbs_job_path(const struct pbs_job *job, enum pbs_stream stream,
                   const struct text *environment)
{
    struct pbs_path_facts facts = {&job->options, job->name,   job->id,  job->directory,
                                   job->home,     environment, is_folder};
    return pbs_path_of(&facts, stream);
}

char *pbs_job_resolve(const struct pbs_job *job, const char *path)
{
    if (string_equal(path, "."))
        return xstrdup(job->directory);
    if (string_equal(path, "~") || string_starts(path, "~/"))
        return xasprintf("%s%s", job->home, path + 1);
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", job->directory, path);
}

char *pbs_job_start_directory(const struct pbs_job *job)
{
    const char *given = pbs_option_value(&job->options, "d");
    return pbs_job_resolve(job, given ? given : pbs_option_find(&job->options, "l.wd") ? "." : "~");
}

int64_t pbs_task_number(const struct pbs_job *job, const json_t *task, const char *key,
                        int64_t fallback)
{
    const json_t *chunks = json_object_get(job->tags, "chunks");
    return json_get_integer(json_array_get(chunks, (size_t)json_get_integer(task, "group", 0)), key,
                            fallback);
}

void pbs_job_hosts(const struct pbs_job *job, struct strings *hosts)
{
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const char *host = json_get_string(json_array_get(job->tasks, i), "host", "");
        if (!strings_contain(hosts, host))
            strings_add(hosts, host);
    }
}

bool pbs_job_spans(const struct pbs_job *job)
{
    AUTO_STRINGS struct strings hosts = {0};
    pbs_job_hosts(job, &hosts);
    return hosts.count > 1;
}
