#include "slurm/job_row.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/output.h"
#include "batch/reports.h"
#include "slurm/format.h"
#include "slurm/job.h"
#include "slurm/notation.h"
#include "slurm/paths.h"
#include "slurm/plan.h"

static const char *const states[][2] = {
    {"PENDING", "PD"},
    {"RUNNING", "R"},
    {"COMPLETING", "CG"},
    {"COMPLETED", "CD"},
    {"FAILED", "F"},
    {"CANCELLED", "CA"},
    {"TIMEOUT", "TO"},
    {"NODE_FAIL", "NF"},
    {"OUT_OF_MEMORY", "OOM"},
    {"PREEMPTED", "PR"},
    /* No job is ever in these, but programs ask for them. */
    {"BOOT_FAIL", "BF"},
    {"CONFIGURING", "CF"},
    {"DEADLINE", "DL"},
    {"REQUEUED", "RQ"},
    {"REQUEUE_FED", "RF"},
    {"REQUEUE_HOLD", "RH"},
    {"RESIZING", "RS"},
    {"RESV_DEL_HOLD", "RD"},
    {"REVOKED", "RV"},
    {"SIGNALING", "SI"},
    {"SPECIAL_EXIT", "SE"},
    {"STAGE_OUT", "SO"},
    {"STOPPED", "ST"},
    {"SUSPENDED", "S"},
};

static const char *const *find_state(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        if (string_index(states[i], 2, name) >= 0)
            return states[i];
    }
    return NULL;
}

const char *slurm_state_find(const char *name)
{
    return find_state(name) ? *find_state(name) : NULL;
}

const char *slurm_job_state(const json_t *report)
{
    switch (job_state_of(report)) {
    case JOB_QUEUED:
    case JOB_HELD:
        return "PENDING";
    case JOB_RUNNING:
        return "RUNNING";
    case JOB_CLEARING:
        return "COMPLETING";
    case JOB_DONE:
        return "COMPLETED";
    case JOB_CANCELLED:
        return json_get_string(report, "preempted_by", NULL) ? "PREEMPTED" : "CANCELLED";
    case JOB_TIMEOUT:
        return "TIMEOUT";
    case JOB_FAILED:
        return json_get_bool(report, "hardware_failure") ? "NODE_FAIL"
               : batch_report_ran_out_of_memory(report)  ? "OUT_OF_MEMORY"
                                                         : "FAILED";
    default:
        return "NODE_FAIL";
    }
}

static const char *reason_of(const struct slurm_jobs *jobs)
{
    const json_t *report = jobs->report;
    const char *waits_for = json_get_string(report, "waits_for", "");
    switch (job_state_of(report)) {
    case JOB_HELD:
        return json_equal(json_object_get(report, "held_by"), json_object_get(report, "user"))
                   ? "JobHeldUser"
                   : "JobHeldAdmin";
    case JOB_QUEUED:
        if (*waits_for)
            return string_equal(waits_for, "job") ? "Dependency" : "BeginTime";
        return jobs->running >= json_get_integer(report, "max_running", INT64_MAX)
                   ? "JobArrayTaskLimit"
                   : "Resources";
    case JOB_FAILED:
        return json_is_integer(json_object_get(report, "exit_code")) ? "NonZeroExitCode"
                                                                     : "JobLaunchFailure";
    case JOB_TIMEOUT:
        return "TimeLimit";
    default:
        return "None";
    }
}

static void put_ids(json_t *row, const struct slurm_jobs *jobs, struct job_id id)
{
    int64_t cap = json_get_integer(jobs->report, "max_running", 0);
    AUTO_TEXT struct text members = {0};
    if (id.index != NO_INDEX)
        slurm_add_ranges(&members, jobs->indexes ? jobs->indexes : &id.index,
                         jobs->indexes ? jobs->count : 1);
    if (jobs->indexes && cap)
        text_addf(&members, "%%%" PRId64, cap);
    AUTO_FREE char *label = jobs->indexes ? xasprintf("%" PRId64 "_[%s]", id.number, members.data)
                                          : xstrdup(slurm_id_label(id).text);
    slurm_row_put(row, "id", label);
    slurm_row_put_number(row, "raw_id", jobs->indexes ? id.number : slurm_id_number(id));
    slurm_row_put_number(row, "array_job_id", id.number);
    slurm_row_put(row, "array_task_id", members.data);
    slurm_row_put(row, "throttle", cap ? integer_label(cap).text : NULL);
}

/* Listings go job by job, and neighbours mostly have one owner. */
static void put_owner(json_t *row, const char *user)
{
    static struct {
        struct label user, uid, gid, group;
    } last;
    if (!string_equal(last.user.text, user)) {
        int64_t uid = account_uid(user);
        const struct passwd *account = uid == UNKNOWN ? NULL : getpwuid((uid_t)uid);
        const struct group *group = account ? getgrgid(account->pw_gid) : NULL;
        STRING_COPY(last.user.text, user);
        last.uid = integer_label(uid);
        last.gid = integer_label(account ? account->pw_gid : uid);
        STRING_COPY(last.group.text, group ? group->gr_name : last.gid.text);
    }
    slurm_row_put(row, "user", user);
    slurm_row_put(row, "uid", last.uid.text);
    slurm_row_put(row, "gid", last.gid.text);
    slurm_row_put(row, "group", last.group.text);
}

static void put_state(json_t *row, const struct slurm_jobs *jobs)
{
    const json_t *report = jobs->report;
    const char *state = slurm_job_state(report), *why = json_get_string(report, "reason", "");
    slurm_row_put(row, "state", state);
    slurm_row_put(row, "brief_state", find_state(state)[1]);
    slurm_row_put(row, "reason", reason_of(jobs));
    slurm_row_put(row, "explanation", *why ? why : NULL);
    int64_t canceller =
        string_starts(why, "cancelled by ") ? account_uid(why + strlen("cancelled by ")) : UNKNOWN;
    AUTO_FREE char *recorded = string_equal(state, "CANCELLED") && canceller != UNKNOWN
                                   ? xasprintf("%s by %" PRId64, state, canceller)
                                   : xstrdup(string_equal(state, "COMPLETING") ? "RUNNING" : state);
    slurm_row_put(row, "recorded_state", recorded);

    int64_t signal = json_get_integer(report, "signal", 0),
            code = signal ? 0 : json_get_integer(report, "exit_code", 0);
    AUTO_FREE char *both = xasprintf("%" PRId64 ":%" PRId64, code, signal);
    enum job_state own = job_state_of(report);
    slurm_row_put(row, "exit_code", both);
    slurm_row_put(row, "recorded_exit_code",
                  own == JOB_CANCELLED || own == JOB_TIMEOUT ? "0:0" : both);
    slurm_row_put_number(row, "wait_status", code << 8 | signal);
    slurm_row_put_number(row, "restarts", json_get_integer(report, "attempt", 1) - 1);
    slurm_row_put_number(row, "requeue", json_get_bool(report, "requeue"));
    int64_t priority = json_get_integer(report, "priority", 0);
    slurm_row_put_number(row, "priority", priority);
    slurm_row_put_number(row, "nice", -priority);
    json_object_set_new(row, "priority" SLURM_NUMBER_SUFFIX,
                        json_integer(own == JOB_HELD ? INT64_MIN : priority));
}

static void put_moment(json_t *row, const char *key, int64_t time_ms)
{
    slurm_row_put(row, key, time_ms == UNKNOWN ? NULL : slurm_moment_label(time_ms).text);
}

/* `key` gets squeue's form, and KEY_long that of scontrol and sacct. */
static void put_duration(json_t *row, const char *key, int64_t seconds)
{
    AUTO_FREE char *long_key = xasprintf("%s_long", key),
                   *number_key = xasprintf("%s" SLURM_NUMBER_SUFFIX, key);
    slurm_row_put(row, key, seconds == UNKNOWN ? NULL : slurm_brief_time_label(seconds).text);
    slurm_row_put(row, long_key, seconds == UNKNOWN ? NULL : slurm_time_label(seconds).text);
    json_object_set_new(row, number_key, json_integer(seconds == UNKNOWN ? INT64_MAX : seconds));
}

/* Returns for how long the job has run. */
static int64_t put_times(json_t *row, const json_t *report)
{
    bool waits = job_state_waiting(job_state_of(report));
    int64_t submitted_ms = time_of(report, "submitted_at"), begin_ms = time_of(report, "begin_at");
    int64_t started_ms = waits ? UNKNOWN : time_of(report, "started_at"),
            ended_ms = waits ? UNKNOWN : time_of(report, "ended_at");
    int64_t limit_s = json_get_integer(report, "time_limit_s", UNKNOWN);
    int64_t used_s =
        started_ms == UNKNOWN
            ? 0
            : MAX((ended_ms == UNKNOWN ? clock_wall_ms() : ended_ms) / 1000 - started_ms / 1000, 0);
    put_moment(row, "submitted", submitted_ms);
    put_moment(row, "eligible", MAX(submitted_ms, begin_ms));
    put_moment(row, "started", started_ms);
    put_moment(row, "ended", ended_ms);
    put_moment(row, "start", waits ? MAX(time_of(report, "expected_start"), begin_ms) : started_ms);
    put_moment(row, "end", ended_ms == UNKNOWN ? time_of(report, "deadline") : ended_ms);
    if (started_ms == UNKNOWN && ended_ms != UNKNOWN)
        slurm_row_put(row, "started", "None");
    put_duration(row, "used", used_s);
    put_duration(row, "limit", limit_s);
    put_duration(row, "left", limit_s == UNKNOWN ? UNKNOWN : MAX(limit_s - used_s, 0));
    slurm_row_put_number(row, "used_s", used_s);
    slurm_row_put(row, "limit_minutes",
                  limit_s == UNKNOWN ? NULL : integer_label((limit_s + 59) / 60).text);
    return used_s;
}

void slurm_row_put_tres(json_t *row, const char *key, struct slurm_tres tres, bool by_name)
{
    static const char *const names[] = {"cpu", "mem", "node", "billing", "gres/gpu"};
    static const size_t sorted[] = {3, 0, 4, 1, 2};
    const int64_t counts[] = {tres.cpus, tres.ram_mib, tres.nodes, tres.billing, tres.gpus};
    AUTO_TEXT struct text list = {0};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        size_t place = by_name ? sorted[i] : i;
        if (counts[place] > 0)
            text_addf(&list, "%s%s=%s", list.length ? "," : "", names[place],
                      (place == 1 ? slurm_size_label : integer_label)(counts[place]).text);
    }
    slurm_row_put(row, key, text_get(&list));
}

/* `tags` are those of whichever dialect the job came by, or NULL. */
static void put_allocation(json_t *row, const struct batch_job *job, const json_t *tags,
                           const json_t *report, int64_t used_s)
{
    size_t count = 0;
    AUTO_FREE struct batch_node *nodes = slurm_job_nodes(job, &count);
    count = job_state_waiting(job_state_of(report)) ? 0 : count;
    struct slurm_tres asked = {
        json_get_integer(tags, "cpus", 0), json_get_integer(tags, "ram_mib", 0),
        json_get_integer(tags, "hosts", 1), .gpus = json_get_integer(report, "gpu_count", 0)};
    struct slurm_tres has = count ? (struct slurm_tres){.nodes = (int64_t)count} : asked;
    for (size_t i = 0; i < count; i++) {
        has.cpus += nodes[i].cpus;
        has.ram_mib += nodes[i].ram_mib;
        has.gpus += (int64_t)nodes[i].gpu_count;
    }
    asked.billing = asked.cpus;
    has.billing = has.cpus;
    AUTO_FREE char *list = count ? slurm_nodes_list(nodes, count) : NULL;
    const char *reason = json_get_string(row, "reason", "");
    AUTO_FREE char *list_or_reason =
        string_equal(reason, "None") ? xstrdup(list) : xasprintf("(%s)", reason);
    slurm_row_put(row, "nodelist", list);
    slurm_row_put(row, "nodelist_or_reason", list_or_reason);
    slurm_row_put(row, "batch_host", count ? nodes->name : NULL);
    slurm_row_put(row, "batch_cpus", count ? integer_label(nodes->cpus).text : NULL);
    slurm_row_put_number(row, "nodes", has.nodes);
    slurm_row_put_number(row, "cpus", has.cpus);
    slurm_row_put_number(row, "tasks", json_get_integer(tags, "tasks", has.nodes));
    slurm_row_put(row, "cpu_time", slurm_time_label(used_s * has.cpus).text);
    slurm_row_put_number(row, "cpu_time_s", used_s * has.cpus);
    slurm_row_put(row, "asked_ram", slurm_size_label(asked.ram_mib).text);
    slurm_row_put_tres(row, "tres", has, false);
    slurm_row_put_tres(row, "asked_tres", asked, true);
    if (count)
        slurm_row_put_tres(row, "given_tres", has, true);
}

static void put_gres(json_t *row, const char *key, const char *name, const char *value)
{
    AUTO_FREE char *text =
        value && !string_equal(value, "none") ? xasprintf("gres:%s%s", name, value) : NULL;
    slurm_row_put(row, key, text);
}

static void put_options(json_t *row, const struct batch_job *job, const json_t *report)
{
    static const char *const shown[] = {"account", "comment", "constraint", "cpus-per-task",
                                        "exclude", "qos",     "wckey"};
    static const char *const sizes[] = {"mem", "mem-per-cpu", "mem-per-gpu"};
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        json_object_set(row, shown[i],
                        json_object_get(json_object_get(job->tags, "options"), shown[i]));
    slurm_row_put(row, "account", json_get_string(report, "project", NULL));
    slurm_row_put(row, "required", slurm_job_option(job, "nodelist"));
    slurm_row_put(row, "reservation", json_get_string(report, "reservation", NULL));
    slurm_row_put(row, "oversubscribe", slurm_job_option(job, "exclusive") ? "NO" : "OK");
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        int64_t mib = 0;
        if (slurm_job_option(job, sizes[i]) &&
            slurm_size_parse(slurm_job_option(job, sizes[i]), &mib, NULL) == 0) {
            slurm_row_put(row, sizes[i], slurm_size_label(mib).text);
            slurm_row_put(row, "least_ram", slurm_size_label(mib).text);
        }
    }
    int64_t gpus = json_get_integer(report, "gpu_count", 0);
    put_gres(row, "gres_per_node", "gpu:",
             job->tags ? slurm_job_option(job, "gpus-per-node")
             : gpus    ? integer_label(gpus).text
                       : NULL);
    put_gres(row, "gres_per_node", "", slurm_job_option(job, "gres"));
    put_gres(row, "gres_per_job", "gpu:", slurm_job_option(job, "gpus"));
    put_gres(row, "gres_per_task", "gpu:", slurm_job_option(job, "gpus-per-task"));
}

static void put_dependencies(json_t *row, const json_t *report)
{

    const json_t *after = string_equal(json_get_string(report, "waits_for", ""), "job")
                              ? json_object_get(report, "after")
                              : NULL;
    AUTO_TEXT struct text list = {0};
    for (size_t i = 0; i < json_array_size(after); i++) {
        const json_t *item = json_array_get(after, i);
        text_addf(&list, "%s%s:%s(unfulfilled)", i ? "," : "",
                  slurm_dependency_word(json_get_string(item, "kind", "")),
                  slurm_id_label(job_id_of_key(item, "id")).text);
    }
    slurm_row_put(row, "dependency", list.data);
}

/* Only the owner and administrators are told these. */
static void put_files(json_t *row, const struct batch_job *job, const json_t *report)
{
    static const char *const keys[BATCH_STREAM_COUNT] = {"stdout", "stderr"};
    json_object_set(row, "directory", json_object_get(report, "directory"));
    const char *user = json_get_string(report, "user", ""),
               *node = json_get_string(row, "batch_host", NULL);
    const char *input = batch_option_value(&job->options, "input"),
               *arguments = batch_option_value(&job->options, "arguments");
    if (!job->directory || json_get_bool(job->tags, "interactive"))
        return;
    const char *script = batch_option_value(&job->options, "command");
    AUTO_FREE char *command = script
                                  ? xasprintf("%s%s%s", script, arguments && *arguments ? " " : "",
                                              arguments ? arguments : "")
                                  : NULL;
    AUTO_FREE char *input_path = slurm_job_path(job, input ? input : "/dev/null", user, node);
    slurm_row_put(row, "command", command);
    slurm_row_put(row, "stdin", input_path);
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++) {
        AUTO_FREE char *path = slurm_job_path(job, slurm_job_pattern(job, stream), user, node);
        slurm_row_put(row, keys[stream], path);
    }
}

json_t *slurm_job_row(const struct batch_client *client, const struct slurm_jobs *jobs)
{
    const json_t *report = jobs->report;
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, &slurm_dialect, report);
    const json_t *tags =
        job.tags ? job.tags : json_object_get(json_object_get(report, "tags"), "pbs");
    json_t *row = json_object();
    put_ids(row, jobs, job.id);
    put_owner(row, json_get_string(report, "user", ""));
    put_state(row, jobs);
    put_allocation(row, &job, tags, report, put_times(row, report));
    put_options(row, &job, report);
    put_dependencies(row, report);
    put_files(row, &job, report);
    slurm_row_put(row, "name", job.name);
    slurm_row_put(row, "partition",
                  json_get_string(tags, "queue", pbs_config_default_queue(&client->config->pbs)));
    slurm_row_put(row, "cluster", batch_client_server(client, job.id));
    slurm_row_put_number(row, "is_batch", !json_get_bool(report, "foreground"));
    return row;
}
