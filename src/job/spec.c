#include "job/spec.h"

#include <limits.h>
#include <signal.h>

#include "base/alloc.h"

void job_spec_clear(struct job_spec *spec)
{
    free(spec->name);
    strings_clear(&spec->exec.argv);
    process_attrs_clear(&spec->exec.attrs);
    free(spec->exec.output);
    free(spec->exec.error);
    free(spec->exec.notify);
    grid_clear(&spec->exec.grid);
    json_decref(spec->exec.private_annotations);
    free(spec->sched.after);
    free(spec->sched.project);
    credential_clear(&spec->credential);
    json_decref(spec->annotations);
    *spec = JOB_SPEC_INIT;
}

/* `pairs` is a list of [kind, id]. */
static int read_dependencies(struct job_sched *sched, const json_t *pairs, struct error *err)
{
    free(TAKE(sched->after));
    sched->after_count = 0;
    if (json_array_size(pairs) > JOB_DEPENDENCIES_MAX)
        return error_set(err, ERROR_INVALID, "more than %d dependencies", JOB_DEPENDENCIES_MAX);
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        const char *kind = json_string_value(json_array_get(pair, 0));
        struct dependency dependency = {.kind = dependency_kind_from_name(kind ? kind : "")};
        if (dependency.kind == DEPENDENCY_KIND_COUNT)
            return error_set(err, ERROR_INVALID, "a dependency: an unknown kind of dependency");
        if (job_id_from_json(json_array_get(pair, 1), &dependency.on, err) < 0)
            return error_wrap(err, "a dependency");
        *ARRAY_PUSH(sched->after, sched->after_count) = dependency;
    }
    return 0;
}

static void replace_string(char **field, const json_t *json, const char *key)
{
    if (json_object_get(json, key)) {
        free(*field);
        *field = json_get_bytes(json, key);
    }
}

static void replace_json(json_t **field, const json_t *json, const char *key)
{
    if (json_object_get(json, key)) {
        json_decref(*field);
        *field = json_incref(json_object_get(json, key));
    }
}

static bool flag_or(const json_t *json, const char *key, bool fallback)
{
    return json_object_get(json, key) ? json_get_bool(json, key) : fallback;
}

static int read_steering(struct job_sched *sched, const json_t *json, struct error *err)
{
    int64_t retries = json_get_integer(json, "retries", sched->retry.retries);
    struct job_signal signal = sched->warning.signal;
    int64_t lead_s = json_get_integer(json, "warning_lead_s", sched->warning.lead_s);
    if (retries < 0 || retries > RETRIES_MAX)
        return error_set(err, ERROR_INVALID, "--retries is at most %d", RETRIES_MAX);
    if (job_signal_read(&signal, json, "warning_signal", "warning_target", NULL) < 0 ||
        lead_s < 0 || lead_s > DURATION_MAX_S)
        return error_set(err, ERROR_INVALID, "--signal is out of bounds");
    sched->retry.retries = (int)retries;
    sched->warning = (struct time_warning){signal, lead_s};
    sched->preemptible = flag_or(json, "preemptible", sched->preemptible);
    replace_string(&sched->project, json, "project");
    sched->reservation = MAX(json_get_integer(json, "reservation", sched->reservation), 0);
    const char *retry_on = json_get_string(json, "retry_on", NULL);
    return retry_on ? retry_on_parse(retry_on, &sched->retry.on, err) : 0;
}

/* These keys are the same in a request and in the stored form. */
static int read_options(struct job_spec *spec, const json_t *json, struct error *err)
{
    struct job_sched *sched = &spec->sched;
    replace_string(&spec->exec.output, json, "output");
    replace_string(&spec->exec.error, json, "error");
    replace_string(&spec->exec.notify, json, "notify");
    if (json_object_get(json, "output") || json_object_get(json, "error"))
        spec->exec.paths_expand = flag_or(json, "paths_expand", spec->exec.paths_expand);
    if (read_steering(sched, json, err) < 0)
        return -1;
    replace_json(&spec->exec.private_annotations, json, "notes");
    replace_json(&spec->annotations, json, "tags");
    sched->requeue = flag_or(json, "requeue", sched->requeue);
    if (json_object_get(json, "not_before_ms"))
        sched->not_before_ms = json_get_integer(json, "not_before_ms", 0);

    int64_t max_running = json_get_integer(json, "max_running", 1);
    if (max_running < 1 || max_running > ARRAY_MAX_MEMBERS)
        return error_set(err, ERROR_INVALID, "the cap on running members is out of bounds");
    sched->max_running = (int)json_get_integer(json, "max_running", sched->max_running);

    int64_t grace_s = json_get_integer(json, "grace_s", 0);
    if (grace_s < 0 || grace_s > DURATION_MAX_S)
        return error_set(err, ERROR_INVALID, "the time from TERM to KILL is out of bounds");
    if (json_object_get(json, "grace_s"))
        sched->grace_s = json_get_integer(json, "grace_s", UNKNOWN);

    const json_t *after = json_object_get(json, "after");
    return after ? read_dependencies(sched, after, err) : 0;
}

/* The parts that never change. Release 0.1.0 took "tags" to mean all three flags. */
static int read_command(struct job_spec *spec, const json_t *json, struct error *err)
{
    bool annotated = json_object_get(json, "tags");
    spec->exec.wants_manifest = flag_or(json, "wants_manifest", annotated);
    spec->exec.bundled_program = flag_or(json, "bundled_program", annotated);
    spec->sched.ends_with_rank0 = flag_or(json, "ends_with_rank0", annotated);
    spec->exec.ranks_own_tasks = json_get_bool(json, "ranks_own_tasks");
    process_attrs_from_json(&spec->exec.attrs, json_object_get(json, "caller"));
    if (!json_to_strings(json_object_get(json, "argv"), &spec->exec.argv))
        return error_set(err, ERROR_INVALID, "there is no command");
    return grid_from_json(&spec->exec.grid, json_object_get(json, "grid"), err);
}

static bool is_nested_beyond(json_t *json, int depth)
{
    const char *key;
    size_t index;
    json_t *value;
    bool beyond = depth < 0;
    json_object_foreach (json, key, value)
        beyond = beyond || is_nested_beyond(value, depth - 1);
    json_array_foreach (json, index, value)
        beyond = beyond || is_nested_beyond(value, depth - 1);
    return beyond;
}

static int settle_templates(struct job_spec *spec, const json_t *body, struct error *err)
{
    const struct job_exec *exec = &spec->exec;
    if (json_get_bool(body, "paths_expand")) {
        if ((exec->output && strlen(exec->output) > PATH_MAX) ||
            (exec->error && strlen(exec->error) > PATH_MAX))
            return error_set(err, ERROR_INVALID, "an output file's name is longer than %d bytes",
                             PATH_MAX);
        job_spec_put_name_in_paths(spec);
    }
    size_t bytes = grid_expanded_bytes(&exec->grid, exec->output ? exec->output : "") +
                   grid_expanded_bytes(&exec->grid, exec->error ? exec->error : "");
    for (size_t i = 0; exec->grid.count && i < exec->argv.count && bytes <= JOB_SPEC_MAX_BYTES; i++)
        bytes += grid_expanded_bytes(&exec->grid, exec->argv.items[i]);
    if (bytes <= JOB_SPEC_MAX_BYTES)
        return 0;
    return error_set(err, ERROR_INVALID, "the command is longer than %d MiB",
                     JOB_SPEC_MAX_BYTES >> 20);
}

static int read_change(struct job_spec *spec, const json_t *body, struct error *err)
{
    if (json_is_string(json_object_get(body, "name")))
        replace_string(&spec->name, body, "name");
    if (!spec->name)
        return error_set(err, ERROR_INVALID, "the job has no name");
    if (strlen(spec->name) > JOB_NAME_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "--name is longer than %d bytes", JOB_NAME_MAX_BYTES);
    int64_t priority = json_get_integer(body, "priority", spec->sched.priority);
    if (priority < -JOB_PRIORITY_MAX || priority > JOB_PRIORITY_MAX)
        return error_set(err, ERROR_INVALID, "the priority is out of bounds");
    spec->sched.priority = (int)priority;
    /* They are wrapped in other messages, which must stay within the parser's own limit. */
    if (is_nested_beyond(json_object_get(body, "tags"), JOB_ANNOTATIONS_MAX_DEPTH) ||
        is_nested_beyond(json_object_get(body, "notes"), JOB_ANNOTATIONS_MAX_DEPTH))
        return error_set(err, ERROR_INVALID, "a job's annotations are nested more than %d deep",
                         JOB_ANNOTATIONS_MAX_DEPTH);
    return read_options(spec, body, err);
}

int job_spec_read_change(struct job_spec *spec, const json_t *body, struct error *err)
{
    return read_change(spec, body, err) < 0 ? -1 : settle_templates(spec, body, err);
}

int job_spec_read_new(struct job_spec *spec, const json_t *body, struct error *err)
{
    return read_change(spec, body, err) < 0 || read_command(spec, body, err) < 0
               ? -1
               : settle_templates(spec, body, err);
}

bool job_spec_change_affects_exec(const struct job_spec *spec, const json_t *body)
{
    /* The name is in the manifest, and a front door names files after it. */
    return (spec->exec.wants_manifest && json_object_get(body, "name")) ||
           json_object_get(body, "notes") || json_object_get(body, "output") ||
           json_object_get(body, "error") || json_object_get(body, "notify");
}

/* Each of these gives NULL for a default, which json_object_set_new and "o*" leave out. */
static json_t *string_unless_empty(const char *bytes)
{
    return bytes && *bytes ? json_from_bytes(bytes) : NULL;
}

static json_t *integer_unless(int64_t number, int64_t usual)
{
    return number == usual ? NULL : json_integer(number);
}

static json_t *flag_unless(bool flag, bool usual)
{
    return flag == usual ? NULL : json_boolean(flag);
}

static json_t *dependencies_to_json(const struct job_sched *sched)
{
    json_t *pairs = sched->after_count ? json_array() : NULL;
    for (size_t i = 0; i < sched->after_count; i++)
        json_array_append_new(pairs, json_pack("[ss]", dependency_kind_name(sched->after[i].kind),
                                               job_id_label(sched->after[i].on).text));
    return pairs;
}

json_t *job_spec_to_json(const struct job_spec *spec)
{
    const struct job_exec *exec = &spec->exec;
    const struct job_sched *sched = &spec->sched;
    const struct job_client *client = &spec->client;
    bool annotated = spec->annotations;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"argv", json_from_strings(&exec->argv)},
        {"caller", process_attrs_to_json(&exec->attrs)},
        {"output", exec->output ? json_from_bytes(exec->output) : NULL},
        {"error", exec->error ? json_from_bytes(exec->error) : NULL},
        {"notes", json_incref(exec->private_annotations)},
        {"paths_expand", flag_unless(exec->paths_expand, false)},
        {"makes_folders", flag_unless(exec->makes_folders, false)},
        {"grid", grid_to_json(&exec->grid)},
        {"notify", string_unless_empty(exec->notify)},
        {"tags", json_incref(spec->annotations)},
        {"wants_manifest", flag_unless(exec->wants_manifest, annotated)},
        {"bundled_program", flag_unless(exec->bundled_program, annotated)},
        {"ranks_own_tasks", flag_unless(exec->ranks_own_tasks, false)},
        {"ends_with_rank0", flag_unless(sched->ends_with_rank0, annotated)},
        {"after", dependencies_to_json(sched)},
        {"max_running", integer_unless(sched->max_running, 0)},
        {"requeue", flag_unless(sched->requeue, false)},
        {"not_before_ms", integer_unless(sched->not_before_ms, 0)},
        {"grace_s", integer_unless(sched->grace_s, UNKNOWN)},
        {"warning_signal", integer_unless(sched->warning.signal.number, 0)},
        {"warning_target", integer_unless(sched->warning.signal.target, 0)},
        {"warning_lead_s", integer_unless(sched->warning.lead_s, 0)},
        {"retries", integer_unless(sched->retry.retries, 0)},
        {"retry_on", sched->retry.on == RETRY_ON_DEFAULT
                         ? NULL
                         : json_string(retry_on_label(sched->retry.on).text)},
        {"preemptible", flag_unless(sched->preemptible, false)},
        {"exempt", flag_unless(sched->exempt, false)},
        {"project", string_unless_empty(sched->project)},
        {"reservation", integer_unless(sched->reservation, 0)},
        {"ram_limit_mib", integer_unless(sched->ram_limit_mib, 0)},
        {"steerable", flag_unless(client->steerable, false)},
        {"user", credential_to_json(&spec->credential)},
        {"origin", string_unless_empty(spec->origin.host)},
        {"origin_name", string_unless_empty(spec->origin.user_name.text)},
        {"client_pid", integer_unless(client->process.pid, 0)},
        {"client_ticks", integer_unless(client->process.start_ticks, 0)},
        {"boot", string_unless_empty(client->boot)},
        {"parent", client->parent.number ? json_string(job_id_label(client->parent).text) : NULL},
    };
    json_t *json = json_object();
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        json_object_set_new(json, fields[i].key, fields[i].value);
    return json;
}

int job_spec_from_json(struct job_spec *spec, const json_t *json, struct error *err)
{
    if (!json_is_object(json))
        return error_set(err, ERROR_INVALID, "its stored description is damaged");
    credential_from_json(&spec->credential, json_object_get(json, "user"));
    JSON_COPY_BYTES(spec->origin.host, json, "origin");
    JSON_COPY_BYTES(spec->origin.user_name.text, json, "origin_name");
    spec->client.process = (struct process){(pid_t)json_get_integer(json, "client_pid", 0),
                                            json_get_integer(json, "client_ticks", 0)};
    JSON_COPY_BYTES(spec->client.boot, json, "boot");
    spec->client.steerable = json_get_bool(json, "steerable");
    spec->sched.exempt = json_get_bool(json, "exempt");
    spec->sched.ram_limit_mib = MAX(json_get_integer(json, "ram_limit_mib", 0), 0);
    spec->exec.makes_folders = json_get_bool(json, "makes_folders");
    IGNORE(job_id_from_json(json_object_get(json, "parent"), &spec->client.parent, NULL));
    if (read_command(spec, json, err) < 0 || read_options(spec, json, err) < 0)
        return error_wrap(err, "its stored description is damaged");
    return 0;
}

char *job_spec_encode(const struct job_spec *spec)
{
    AUTO_JSON json_t *json = job_spec_to_json(spec);
    return json_compact(json);
}

int job_spec_decode(struct job_spec *spec, const char *text, struct error *err)
{
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    return job_spec_from_json(spec, json, err);
}

void job_client_check_boot(struct job_client *client, const char *boot)
{
    if (!string_equal(client->boot, boot))
        client->process.start_ticks = UNKNOWN;
}

void job_spec_command(const struct job_spec *spec, const char *line, struct strings *argv)
{
    if (!line) {
        strings_add_all(argv, &spec->exec.argv);
        return;
    }
    strings_add(argv, "/bin/sh");
    strings_add(argv, "-c");
    strings_add(argv, line);
}

void job_spec_add_details(const struct job_spec *spec, const struct request *request,
                          bool with_private, json_t *object)
{
    json_object_set(object, "tags", spec->annotations);
    json_object_set(object, "notes", with_private ? spec->exec.private_annotations : NULL);
    json_object_set_new(object, "requeue", json_boolean(spec->sched.requeue));
    json_object_set_new(object, "not_before_ms", integer_unless(spec->sched.not_before_ms, 0));
    if (request && request->max_tenants)
        json_object_set_new(object, "max_tenants", json_integer(request->max_tenants));
    if (request && request->mode != COMPUTE_MODE_UNKNOWN)
        json_object_set_new(object, "mode", json_string(compute_mode_name(request->mode)));
}

const char *const job_private_keys[] = {"command", "directory", "log", "line", "notify"};
