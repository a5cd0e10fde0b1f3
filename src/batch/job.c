#include "batch/job.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/process.h"
#include "batch/dialect.h"
#include "request/request_json.h"

/* A job's annotations are under its dialect's name. Keys in them may be added, and never changed: a
 * job can wait through an upgrade. */

/* An administrator can write a job's tags, so only options that schedule may come from there. */
static void read_options(struct batch_job *job, const json_t *stored, const json_t *altered)
{
    const struct batch_dialect *dialect = job->dialect;
    batch_options_from_json(&job->options, stored, dialect->option_is_stored);
    for (size_t i = job->options.count; altered && i-- > 0;) {
        if (dialect->option_schedules(job->options.items[i].name))
            batch_options_remove(&job->options, &job->options.items[i]);
    }
    batch_options_from_json(&job->options, altered, dialect->option_schedules);
}

void batch_job_read(struct batch_job *job, const struct batch_dialect *dialect,
                    const json_t *object)
{
    const json_t *notes = json_object_get(json_object_get(object, "notes"), dialect->name);
    *job = (struct batch_job){
        .dialect = dialect,
        .id = job_id_of_key(object, "id"),
        .name = json_get_bytes(object, "name"),
        .tags = json_object_get(json_object_get(object, "tags"), dialect->name),
        .tasks = json_object_get(object, "tasks"),
        .directory = json_get_bytes(notes, "directory"),
        .home = json_get_bytes(notes, "home"),
        .server = json_get_bytes(notes, "server"),
        .time_limit_s = json_get_integer(object, "time_limit_s", 0),
        .rank = (size_t)json_get_integer(object, "rank", 0),
    };
    job->submit_host = json_get_bytes(job->tags, "from");
    if (!job->name)
        job->name = xstrdup("");
    if (!job->home || !job->server)
        free(TAKE(job->directory));
    if (notes)
        read_options(job, json_object_get(notes, "options"), json_object_get(job->tags, "altered"));
    json_to_strings(json_object_get(notes, "mail_command"), &job->mail_command);
}

void batch_job_clear(struct batch_job *job)
{
    free(job->name);
    batch_options_clear(&job->options);
    free(job->directory);
    free(job->home);
    free(job->server);
    free(job->submit_host);
    strings_clear(&job->mail_command);
}

json_t *batch_job_tags(const struct batch_job *job, const struct batch_plan *plan)
{
    const struct batch_resources *resources = &plan->resources;
    json_t *chunks = json_array();
    for (size_t i = 0; i < resources->chunk_count; i++) {
        const struct batch_chunk *chunk = &resources->chunks[i];
        json_array_append_new(chunks, json_pack("{so so so}", "slots", json_known(chunk->slots),
                                                "cpus", json_known(chunk->cpus), "threads",
                                                json_known(chunk->threads)));
    }
    struct batch_totals totals = batch_resources_totals(resources);
    json_t *tags = json_pack("{so so so so so so}", "queue", json_from_bytes(plan->queue), "hosts",
                             json_known(resources->hosts), "cpus", json_known(totals.cpus),
                             "ram_mib", json_known(totals.ram_mib), "chunks", chunks, "from",
                             json_from_bytes(job->submit_host));
    job->dialect->add_tags(plan, tags);
    return tags;
}

void batch_job_write_options(json_t *body, const struct batch_job *job,
                             const struct batch_plan *plan, const struct request *request)
{
    const struct batch_dialect *dialect = job->dialect;
    json_t *notes = json_pack("{so so so so so}", "options",
                              batch_options_to_json(&job->options, dialect->option_is_stored),
                              "directory", json_from_bytes(job->directory), "home",
                              json_from_bytes(job->home), "server", json_from_bytes(job->server),
                              "mail_command", json_from_strings(&job->mail_command));
    json_object_update_new(body, json_pack("{so s{so} s{so}}", "request", request_to_json(request),
                                           "tags", dialect->name, batch_job_tags(job, plan),
                                           "notes", dialect->name, notes));
}

void batch_job_write_terms(json_t *body, const struct batch_job *job, const struct batch_plan *plan)
{
    json_object_set_new(body, "name", json_from_bytes(job->name));
    json_object_set_new(body, "priority", json_integer(plan->priority));
    if (!plan->interactive)
        json_object_set_new(body, "requeue", json_boolean(plan->rerunnable));
    if (plan->account)
        json_object_set_new(body, "account", json_from_bytes(plan->account));
    if (plan->after)
        json_object_set(body, "after", plan->after);
    if (plan->not_before_s != UNKNOWN)
        json_object_set_new(body, "not_before_ms", json_integer(plan->not_before_s * 1000));
    if (plan->grace_s != UNKNOWN)
        json_object_set_new(body, "grace_s", json_integer(plan->grace_s));
}

void batch_job_keep_execution(json_t *body, const struct batch_job *job)
{
    json_object_set_new(json_object_get(json_object_get(body, "tags"), job->dialect->name),
                        "altered",
                        batch_options_to_json(&job->options, job->dialect->option_schedules));
    json_object_del(body, "notes");
}

char *batch_job_resolve(const struct batch_job *job, const char *path)
{
    if (string_equal(path, "."))
        return xstrdup(job->directory);
    if (string_equal(path, "~") || string_starts(path, "~/"))
        return xasprintf("%s%s", job->home, path + 1);
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", job->directory, path);
}

int64_t batch_task_number(const struct batch_job *job, const json_t *task, const char *key,
                          int64_t fallback)
{
    const json_t *chunks = json_object_get(job->tags, "chunks");
    return json_get_integer(json_array_get(chunks, (size_t)json_get_integer(task, "group", 0)), key,
                            fallback);
}

struct batch_node *batch_job_nodes(const struct batch_job *job, size_t *count)
{
    struct batch_node *nodes = xcalloc(json_array_size(job->tasks), sizeof *nodes);
    struct map by_name = {0};
    int64_t slots_before = 0;
    *count = 0;
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const json_t *task = json_array_get(job->tasks, i), *cards = json_object_get(task, "gpus");
        const char *name = json_get_string(task, "host", "");
        struct batch_node *node = map_get(&by_name, name);
        if (!node) {
            node = &nodes[(*count)++];
            *node = (struct batch_node){name, .first_slot = slots_before};
            map_put(&by_name, name, node);
        }
        int64_t slots = batch_task_number(job, task, "slots", 1);
        node->slots += slots;
        slots_before += slots;
        node->cpus += json_get_integer(task, "cpu_milli", 0) / 1000;
        node->ram_mib += json_get_integer(task, "ram_mib", 0);
        for (size_t j = 0; j < json_array_size(cards) && node->gpu_count < NODE_MAX_GPUS; j++)
            node->indexes[node->gpu_count++] =
                (int)json_get_integer(json_array_get(cards, j), "index", UNKNOWN);
    }
    map_clear(&by_name, NULL);
    return nodes;
}

void batch_job_hosts(const struct batch_job *job, struct strings *hosts)
{
    size_t count = 0;
    AUTO_FREE struct batch_node *nodes = batch_job_nodes(job, &count);
    for (size_t i = 0; i < count; i++)
        strings_add(hosts, nodes[i].name);
}

bool batch_job_spans(const struct batch_job *job)
{
    AUTO_STRINGS struct strings hosts = {0};
    batch_job_hosts(job, &hosts);
    return hosts.count > 1;
}

bool batch_job_is_out_of_time(const struct batch_job *job)
{
    return job->time_limit_s &&
           ticks_age_s(process_identify(getpid()).start_ticks) + 1 >= job->time_limit_s;
}
