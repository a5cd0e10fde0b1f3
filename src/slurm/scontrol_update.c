/* scontrol update: changes a job, or takes a node out of service. */
#include "base/alloc.h"
#include "base/log.h"
#include "batch/reports.h"
#include "slurm/commands.h"
#include "slurm/hostlist.h"
#include "slurm/notation.h"
#include "slurm/scontrol.h"
#include "slurm/submit.h"

/* What the words ask. The options go through sbatch's plan again, and the rest to the daemon. */
struct change {
    struct batch_options options;
    json_t *body;
    struct batch_diagnostics diags;
};

static void change_clear(struct change *change)
{
    batch_options_clear(&change->options);
    json_decref(change->body);
    batch_diagnostics_clear(&change->diags);
}

static const char *const option_keys[][2] = {
    {"Comment", "comment"},
    {"CPUsPerTask", "cpus-per-task"},
    {"ExcNodeList", "exclude"},
    {"Features", "constraint"},
    {"Gres", "gres"},
    {"MinCPUsNode", "mincpus"},
    {"MinMemoryCPU", "mem-per-cpu"},
    {"MinMemoryNode", "mem"},
    {"NumNodes", "nodes"},
    {"NumTasks", "ntasks"},
    {"Partition", "partition"},
    {"QOS", "qos"},
    {"ReqNodeList", "nodelist"},
    {"TasksPerNode", "ntasks-per-node"},
    {"TresPerNode", "gres"},
};

static int read_time_limit(json_t *body, const char *value, bool adds, struct error *err)
{
    int64_t seconds = 0;
    if (slurm_time_parse(value + (*value == '+'), &seconds, err) < 0)
        return -1;
    if (!seconds)
        return error_set(err, ERROR_REFUSED, "a time limit can be changed, but not removed");
    return json_object_set_new(body, adds || *value == '+' ? "more_time_s" : "time_s",
                               json_integer(seconds));
}

static int read_dependencies(struct change *change, const char *value, struct error *err)
{
    AUTO_PLAN struct batch_plan plan = {.after = json_array()};
    bool singleton = false;
    if (slurm_dependencies_read(&plan, value, BATCH_COMMAND_LINE, &singleton, &change->diags, err) <
        0)
        return -1;
    return singleton ? error_set(err, ERROR_REFUSED, "singleton can be given only to a new job")
                     : json_object_set(change->body, "after", plan.after);
}

static int read_number(json_t *body, const char *key, const char *value, int64_t least,
                       int64_t most, int sign, struct error *err)
{
    int64_t number = 0;
    return integer_parse(value, least, most, &number, err) < 0
               ? -1
               : json_object_set_new(body, key, json_integer(sign * number));
}

static int read_setting(struct change *change, const char *key, const char *value,
                        struct error *err)
{
    json_t *body = change->body;
    time_t when = 0;
    for (size_t i = 0; i < ARRAY_LEN(option_keys); i++) {
        if (strcasecmp(option_keys[i][0], key) == 0) {
            batch_options_set(&change->options, option_keys[i][1], value, BATCH_COMMAND_LINE,
                              &change->diags);
            return 0;
        }
    }
    if (slurm_word_is(key, "TimeLimit", 4) || strcasecmp(key, "TimeLimit+") == 0)
        return read_time_limit(body, value, strchr(key, '+'), err);
    if (slurm_word_is(key, "JobName", 4) || slurm_word_is(key, "Name", 2))
        return json_object_set_new(body, "name", json_from_bytes(value));
    if (slurm_word_is(key, "Priority", 2) || slurm_word_is(key, "Nice", 2))
        return read_number(body, "priority", value, -JOB_PRIORITY_MAX, JOB_PRIORITY_MAX,
                           slurm_word_is(key, "Nice", 2) ? -1 : 1, err);
    if (slurm_word_is(key, "ArrayTaskThrottle", 10))
        return read_number(body, "max_running",
                           string_equal(value, "0") ? integer_label(ARRAY_MAX_MEMBERS).text : value,
                           1, ARRAY_MAX_MEMBERS, 1, err);
    if (slurm_word_is(key, "ReservationName", 3))
        return read_number(body, "reservation", *value ? value : "0", 0, INT64_MAX, 1, err);
    if (slurm_word_is(key, "Requeue", 4) && strlen(value) == 1 && strchr("01", *value))
        return json_object_set_new(body, "requeue", json_boolean(*value == '1'));
    if (slurm_word_is(key, "Account", 3))
        return json_object_set_new(body, "project", json_from_bytes(value));
    if (slurm_word_is(key, "Dependency", 1))
        return read_dependencies(change, value, err);
    if (!slurm_word_is(key, "StartTime", 5) && !slurm_word_is(key, "EligibleTime", 2))
        return error_set(err, ERROR_REFUSED, "Update of this parameter is not supported");
    return slurm_moment_parse(value, time(NULL), true, &when, err) < 0
               ? -1
               : json_object_set_new(body, "not_before_ms", json_integer((json_int_t)when * 1000));
}

/* A new value takes the place of the other ways of saying the same, and an empty one only removes.
 */
static void apply_options(struct batch_options *options, const struct batch_options *changes,
                          struct batch_diagnostics *diags)
{
    static const char *const sizes[] = {"mem", "mem-per-cpu", "mem-per-gpu"}, *const cards[] = {
                                                                                  "gpus",
                                                                                  "gpus-per-node",
                                                                                  "gpus-per-task"};
    for (size_t place = 0; place < changes->count; place++) {
        const struct batch_option *change = &changes->items[place];
        for (size_t i = 0; i < ARRAY_LEN(sizes) && (string_starts(change->name, "mem") ||
                                                    string_equal(change->name, "gres"));
             i++)
            batch_options_remove(
                options, batch_option_find(options, *change->name == 'm' ? sizes[i] : cards[i]));
        batch_options_remove(options, batch_option_find(options, change->name));
        if (*change->value)
            batch_options_set(options, change->name, change->value, change->line, diags);
    }
}

static int alter(struct batch_client *client, struct job_id id, const struct batch_options *changes,
                 struct error *err)
{
    AUTO_JSON json_t *report = batch_report_to_alter(client, id, err);
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, &slurm_dialect, report);
    if (!report)
        return -1;
    if (!job.tags || !job.directory)
        return error_set(err, ERROR_REFUSED,
                         job.tags ? "only its owner or an administrator may change it"
                                  : "it did not come from sbatch; use 'gpulot update'");

    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    AUTO_PLAN struct batch_plan plan;
    struct slurm_extras extras;
    struct batch_context context = batch_client_context(client);
    apply_options(&job.options, changes, &diags);
    /* What an earlier update has changed stays so. */
    batch_options_set(&job.options, "time", slurm_time_label(job.time_limit_s).text, BATCH_STORED,
                      &diags);
    slurm_plan_make(&plan, &extras, &job.options, SLURM_SBATCH, &context, &diags);
    plan.resources.walltime_s = job.time_limit_s ? job.time_limit_s : plan.resources.walltime_s;
    AUTO_REQUEST struct request *request = slurm_request(client, &plan, job.submit_host, &diags);
    if (batch_diagnostics_show(&slurm_dialect, &diags) < 0)
        return error_set(err, ERROR_INVALID, "it is unchanged");

    json_t *body = json_pack("{ss so sb}", "op", "alter", "id", job_id_to_json(id), "keeps_time",
                             job.time_limit_s != 0);
    batch_job_write_options(body, &job, &plan, request);
    batch_job_keep_execution(body, &job);
    AUTO_JSON json_t *reply = session_ask(&client->session, body, err);
    return reply ? 0 : -1;
}

static int update_job(struct batch_client *client, struct job_id id, const struct change *change,
                      struct error *err)
{
    if (change->options.count && alter(client, id, &change->options, err) < 0)
        return -1;
    if (!json_object_size(change->body))
        return 0;
    json_t *body = batch_steering_request("update", id);
    json_object_update(body, change->body);
    AUTO_JSON json_t *reply = session_ask(&client->session, body, err);
    return reply ? 0 : -1;
}

static int update_jobs(struct batch_client *client, const struct slurm_ids *ids,
                       const struct batch_options *settings)
{
    AUTO(change_clear) struct change change = {.body = json_object()};
    struct error err;
    for (size_t place = 0; place < settings->count; place++) {
        const struct batch_option *setting = &settings->items[place];
        if (read_setting(&change, setting->name, setting->value, &err) < 0)
            batch_refuse(&change.diags, BATCH_COMMAND_LINE, "%s: %.80s=%.80s", err.text,
                         setting->name, setting->value);
    }
    int status = batch_diagnostics_show(&slurm_dialect, &change.diags) < 0;
    for (size_t i = 0, count = status ? 0 : ids->count; i < count; i++) {
        if (slurm_id_check_whole(ids->items[i], &err) < 0 ||
            update_job(client, ids->items[i].job, &change, &err) < 0) {
            log_notice("error: job %s: %s", slurm_id_label(ids->items[i].job).text, err.text);
            status = 1;
        }
    }
    return status;
}

static int update_nodes(struct batch_client *client, const struct strings *nodes,
                        const struct batch_options *settings, struct error *err)
{
    static const char *const states[] = {"DRAIN", "RESUME", "UNDRAIN", "IDLE"};
    const char *reason = NULL;
    int state = -1;
    for (size_t place = 0; place < settings->count; place++) {
        const struct batch_option *setting = &settings->items[place];
        if (slurm_word_is(setting->name, "Reason", 1))
            reason = setting->value;
        else if (!slurm_word_is(setting->name, "State", 1) ||
                 (state = string_index(states, ARRAY_LEN(states), setting->value)) < 0)
            return error_set(
                err, ERROR_REFUSED,
                "a node takes State=DRAIN with a Reason, or State=RESUME; not %.80s=%.80s",
                setting->name, setting->value);
    }
    if (state < 0)
        return error_set(err, ERROR_INVALID, "a node needs a State");
    AUTO_JSON json_t *reply =
        session_ask(&client->session,
                    json_pack("{ss so so}", "op", state ? "resume" : "drain", "targets",
                              json_from_strings(nodes), "reason", json_from_bytes(reason)),
                    err);
    return reply ? 0 : -1;
}

int slurm_update(struct batch_client *client, char *const *words)
{
    AUTO_IDS struct slurm_ids ids = {0};
    AUTO_STRINGS struct strings nodes = {0};
    AUTO_OPTIONS struct batch_options settings = {0};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    struct error err;
    for (; *words; words++) {
        AUTO_FREE char *key = xstrndup(*words, strcspn(*words, "="));
        bool names_jobs = slurm_word_is(key, "JobId", 3),
             names_nodes = slurm_word_is(key, "NodeName", 4);
        const char *value = strchr(*words, '=')         ? strchr(*words, '=') + 1
                            : names_jobs || names_nodes ? *++words
                                                        : NULL;
        if (!value)
            return BATCH_MISUSED;
        if ((names_jobs && slurm_ids_parse(&ids, value, &err) < 0) ||
            (names_nodes && slurm_hostlist_expand(value, &nodes, &err) < 0))
            return slurm_fail(&err);
        if (!names_jobs && !names_nodes)
            batch_options_set(&settings, key, value, BATCH_COMMAND_LINE, &diags);
    }
    if (batch_diagnostics_show(&slurm_dialect, &diags) < 0 || !ids.count == !nodes.count ||
        !settings.count)
        return BATCH_MISUSED;
    if (ids.count)
        return update_jobs(client, &ids, &settings);
    return update_nodes(client, &nodes, &settings, &err) < 0 ? slurm_fail(&err) : 0;
}
