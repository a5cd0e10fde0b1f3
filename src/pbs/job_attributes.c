#include "pbs/job_attributes.h"

#include <inttypes.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/output.h"
#include "batch/reports.h"
#include "pbs/job.h"
#include "pbs/notation.h"

#define TIME_FORMAT "%a %b %e %T %Y"

enum {
    STATUS_NOT_STARTED = -1,
    STATUS_LOST = -4,
    STATUS_OVER_MEMORY = -10,
    STATUS_OVER_WALLTIME = -11,
    STATUS_OVER_WALLTIME_PRO = -29,
};

static char letter_of(const json_t *report)
{
    const char *waits_for = json_get_string(report, "waits_for", "");
    switch (job_state_of(report)) {
    case JOB_QUEUED:
        if (string_equal(waits_for, "job"))
            return 'H';
        return (char)(string_equal(waits_for, "time") ? 'W' : 'Q');
    case JOB_HELD:
        return 'H';
    case JOB_RUNNING:
        return 'R';
    case JOB_CLEARING:
        return 'E';
    default:
        return 'C';
    }
}

static bool has_pro_names(const struct pbs_job_format *format)
{
    return format->json || pbs_client_is_pro(format->client);
}

static int64_t exit_status_of(const struct pbs_job_format *format, const json_t *report)
{
    int64_t code = json_get_integer(report, "exit_code", UNKNOWN);
    int64_t signal = json_get_integer(report, "signal", UNKNOWN);
    switch (job_state_of(report)) {
    case JOB_TIMEOUT:
        return has_pro_names(format) ? STATUS_OVER_WALLTIME_PRO : STATUS_OVER_WALLTIME;
    case JOB_LOST:
        return STATUS_LOST;
    case JOB_CANCELLED:
        /* PSI/J recognises a deleted job only by 265. A script that caught TERM did not succeed. */
        return PBS_SIGNAL_BASE + (format->json || signal == SIGKILL ? SIGKILL : SIGTERM);
    default:
        if (batch_report_ran_out_of_memory(report))
            return STATUS_OVER_MEMORY;
        return signal != UNKNOWN ? PBS_SIGNAL_BASE + signal
               : code != UNKNOWN ? code
                                 : STATUS_NOT_STARTED;
    }
}

static void put(json_t *attributes, const char *key, const char *bytes)
{
    if (bytes && *bytes)
        json_object_set_new(attributes, key, json_from_bytes(bytes));
}

static void put_time(json_t *attributes, const char *key, int64_t time_ms)
{
    char text[64];
    time_t seconds = time_ms / 1000;
    struct tm fields;
    if (time_ms != UNKNOWN && localtime_r(&seconds, &fields) &&
        strftime(text, sizeof text, TIME_FORMAT, &fields))
        put(attributes, key, text);
}

int64_t pbs_attribute_time_s(const json_t *attributes, const char *key)
{
    struct tm fields = {.tm_isdst = -1};
    return strptime(json_get_string(attributes, key, ""), TIME_FORMAT, &fields) ? mktime(&fields)
                                                                                : UNKNOWN;
}

int64_t pbs_record_start_s(const json_t *job)
{
    return MAX(pbs_attribute_time_s(job, "stime"), pbs_attribute_time_s(job, "start_time"));
}

int64_t pbs_record_estimate_s(const json_t *job)
{
    return pbs_attribute_time_s(json_object_get(job, "estimated"), "start_time");
}

/* PBS Pro has an item for each chunk, where Torque has one for each CPU. */
static void put_chunks(json_t *attributes, const struct batch_job *job)
{
    AUTO_TEXT struct text hosts = {0}, vnodes = {0};
    AUTO_JSON json_t *next_slots = json_object(); /* by host */
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const json_t *task = json_array_get(job->tasks, i);
        const char *host = json_get_string(task, "host", "");
        int64_t slot = json_get_integer(next_slots, host, 0);
        int64_t cpus = batch_task_number(job, task, "cpus", 1);
        json_object_set_new(next_slots, host, json_integer(slot + 1));
        text_addf(&hosts, "%s%s/%" PRId64, i ? "+" : "", host, slot);
        if (cpus != 1)
            text_addf(&hosts, "*%" PRId64, cpus);
        text_addf(&vnodes, "%s(%s:ncpus=%" PRId64 ":ngpus=%zu)", i ? "+" : "", host, cpus,
                  json_array_size(json_object_get(task, "gpus")));
    }
    put(attributes, "exec_host", hosts.data);
    put(attributes, "exec_vnode", vnodes.data);
}

static void put_allocation(json_t *attributes, const struct batch_job *job)
{
    AUTO_TEXT struct text hosts = {0}, gpus = {0};
    AUTO_JSON json_t *next_slots = json_object(); /* by host */
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const json_t *task = json_array_get(job->tasks, i), *cards = json_object_get(task, "gpus");
        const char *host = json_get_string(task, "host", "");
        int64_t slot = json_get_integer(next_slots, host, 0);
        for (int64_t left = MAX(batch_task_number(job, task, "cpus", 1), 1); left > 0; left--)
            text_addf(&hosts, "%s%s/%" PRId64, hosts.length ? "+" : "", host, slot++);
        json_object_set_new(next_slots, host, json_integer(slot));
        for (size_t j = 0; j < json_array_size(cards); j++)
            text_addf(&gpus, "%s%s-gpu/%s", gpus.length ? "+" : "", host,
                      cell_of(json_array_get(cards, j), "index").text);
    }
    put(attributes, "exec_host", hosts.data);
    put(attributes, "exec_gpus", gpus.data);
}

static json_t *resources_of(const json_t *report, const struct batch_job *job, bool pro)
{
    json_t *resources = json_object();
    json_object_update(resources, json_object_get(job->tags, "resources"));
    int64_t hosts = json_get_integer(job->tags, "hosts", UNKNOWN);
    int64_t cpus = json_get_integer(job->tags, "cpus", UNKNOWN);
    int64_t ram_mib = json_get_integer(job->tags, "ram_mib", 0);
    int64_t walltime_s = json_get_integer(report, "time_limit_s", UNKNOWN);
    if (hosts != UNKNOWN)
        json_object_set_new(resources, "nodect", json_integer(hosts));
    if (cpus != UNKNOWN)
        json_object_set_new(resources, "ncpus", json_integer(cpus));
    if (pro && json_get_integer(job->tags, "ngpus", 0))
        json_object_set(resources, "ngpus", json_object_get(job->tags, "ngpus"));
    if (ram_mib && !json_object_get(resources, "mem"))
        json_object_set_new(resources, "mem", json_sprintf("%" PRId64 "mb", ram_mib));
    if (walltime_s != UNKNOWN)
        put(resources, "walltime", batch_time_label(walltime_s).text);
    return resources;
}

/* What only the owner and administrators are told. */
static void put_options(json_t *attributes, const struct batch_job *job, const char *host)
{
    static const struct {
        const char *option, *attribute;
    } shown[] = {
        {"A", "Account_Name"},      {"P", "project"},         {"W.depend", "depend"},
        {"j", "Join_Path"},         {"k", "Keep_Files"},      {"m", "Mail_Points"},
        {"M", "Mail_Users"},        {"S", "Shell_Path_List"}, {"t", "job_array_request"},
        {"J", "job_array_request"}, {"W.sandbox", "sandbox"},
    };
    static const char *const paths[BATCH_STREAM_COUNT] = {"Output_Path", "Error_Path"};
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        put(attributes, shown[i].attribute, batch_option_value(&job->options, shown[i].option));
    bool interactive = batch_option_find(&job->options, "I");
    put(attributes, "interactive", interactive ? "True" : NULL);
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT && !interactive; stream++) {
        AUTO_FREE char *path = pbs_job_path(job, stream, NULL);
        AUTO_FREE char *located = xasprintf("%s:%s", host, path);
        put(attributes, paths[stream], located);
    }
    put(attributes, "init_work_dir", job->directory);
}

static void put_progress(json_t *attributes, const struct pbs_job_format *format,
                         const json_t *report)
{
    bool pro = pbs_client_is_pro(format->client);
    int64_t started_ms = time_of(report, "started_at"), ended_ms = time_of(report, "ended_at");
    if (started_ms != UNKNOWN) {
        int64_t run_ms = (ended_ms == UNKNOWN ? clock_wall_ms() : ended_ms) - started_ms;
        json_object_set_new(
            attributes, "resources_used",
            json_pack("{ss}", "walltime", batch_time_label(MAX(run_ms, 0) / 1000).text));
        int64_t limit_s = json_get_integer(report, "time_limit_s", 0);
        if (format->percent && limit_s)
            json_object_set_new(attributes, "percent_done",
                                json_integer(MIN(MAX(run_ms, 0) / 10 / limit_s, 100)));
    }
    put_time(attributes, pro ? "stime" : "start_time", started_ms);
    put_time(attributes, pro ? "obittime" : "comp_time", ended_ms);
    if (job_state_ended(job_state_of(report)))
        json_object_set_new(attributes, has_pro_names(format) ? "Exit_status" : "exit_status",
                            json_integer(exit_status_of(format, report)));
    if (json_is_string(json_object_get(report, "reason")))
        json_object_set(attributes, "comment", json_object_get(report, "reason"));
}

struct member_counts {
    int64_t total, started, ended;
};

/* A listing may lack the members that ended long ago, so the daemon is asked. */
static struct member_counts count_members(struct batch_client *client, struct job_id array)
{
    struct error err;
    AUTO_JSON json_t *report = session_ask(
        &client->session, json_pack("{ss ss}", "op", "show", "id", job_id_label(array).text), &err);
    struct member_counts counts = {0};
    for (enum job_state state = 0; state < JOB_STATE_COUNT; state++) {
        int64_t count =
            json_get_integer(json_object_get(report, "members"), job_state_name(state), 0);
        counts.total += count;
        counts.started += job_state_waiting(state) || state == JOB_CANCELLED ? 0 : count;
        counts.ended += job_state_ended(state) ? count : 0;
    }
    return counts;
}

/* PBS Pro has states of its own for an array that has begun, and for a member that has ended. */
static void put_array(json_t *attributes, const struct pbs_job_format *format, const json_t *report,
                      bool whole_array)
{
    struct job_id id = job_id_of_key(report, "id");
    bool pro = pbs_client_is_pro(format->client), ended = letter_of(report) == 'C';
    if (!whole_array) {
        json_object_set_new(attributes, pro ? "array_index" : "job_array_id",
                            json_integer(id.index));
        put(attributes, "job_state", pro && ended ? "X" : NULL);
        return;
    }
    struct member_counts counts = {0};
    if (format->percent || (pro && !ended))
        counts = count_members(format->client, job_id_whole(id.number));
    put(attributes, "array", pro ? "True" : NULL);
    put(attributes, "job_state",
        pro && !ended && counts.started && letter_of(report) != 'H' ? "B" : NULL);
    if (json_get_integer(report, "max_running", 0))
        json_object_set(attributes, "max_run_subjobs", json_object_get(report, "max_running"));
    if (format->percent && counts.total)
        json_object_set_new(attributes, "percent_done",
                            json_integer(counts.ended * 100 / counts.total));
}

static void put_estimate(json_t *attributes, const json_t *report)
{
    AUTO_JSON json_t *estimated = json_object();
    put_time(estimated, "start_time", time_of(report, "expected_start"));
    json_object_set(attributes, "estimated", json_object_size(estimated) ? estimated : NULL);
}

static json_t *attributes_of(const struct pbs_job_format *format, const json_t *report,
                             bool whole_array)
{
    const struct batch_client *client = format->client;
    AUTO_JOB struct batch_job job;
    batch_job_read(&job, &pbs_dialect, report);
    const char *server = batch_client_server(client, job.id);
    const char *host = client->clustered ? server : client->session.instance.host.name;
    host = job.submit_host ? job.submit_host : host;
    bool pro = pbs_client_is_pro(client), in_array = job.id.index != NO_INDEX;
    job.id.index = whole_array ? NO_INDEX : job.id.index;
    json_t *attributes = json_object();
    AUTO_FREE char *name = pbs_job_name(&job);
    AUTO_FREE char *owner = xasprintf("%s@%s", cell_of(report, "user").text, host);
    char letter = letter_of(report);
    put(attributes, "Job_Name", name);
    put(attributes, "Job_Owner", owner);
    put(attributes, "job_state",
        (char[]){(char)(letter == 'C' && has_pro_names(format) ? 'F' : letter), '\0'});
    put(attributes, "queue",
        json_get_string(job.tags, "queue", pbs_config_default_queue(&client->config->pbs)));
    put(attributes, "server", server);
    put(attributes, "Hold_Types",
        job_state_of(report) == JOB_HELD ? "u"
        : letter == 'H'                  ? "s"
                                         : "n");
    json_object_set(attributes, "Priority", json_object_get(report, "priority"));
    put(attributes, "Rerunable", json_get_bool(report, "requeue") ? "True" : "False");
    put_time(attributes, "ctime", time_of(report, "submitted_at"));
    put_time(attributes, "Execution_Time", json_get_integer(report, "not_before_ms", UNKNOWN));
    json_object_set_new(attributes, "Resource_List", resources_of(report, &job, pro));
    if (job.directory)
        put_options(attributes, &job, json_get_string(json_array_get(job.tasks, 0), "host", host));
    if (!whole_array)
        put_allocation(attributes, &job);
    if (!whole_array && pro)
        put_chunks(attributes, &job);
    if (!whole_array || letter == 'C')
        put_progress(attributes, format, report);
    if (in_array)
        put_array(attributes, format, report, whole_array);
    if (pro || format->estimates)
        put_estimate(attributes, report);
    return attributes;
}

/* The most active, or else one that failed. */
int pbs_report_activity(const json_t *report)
{
    static const char rising[] = "CHWQER";
    return (int)(strchr(rising, letter_of(report)) - rising) + (job_state_of(report) != JOB_DONE);
}

static void add_record(const struct pbs_job_format *format, const json_t *report, bool whole_array,
                       json_t *records)
{
    struct job_id id = job_id_of_key(report, "id");
    AUTO_FREE char *key = pbs_id_text(id, whole_array, batch_client_server(format->client, id));
    json_object_set_new(records, key, attributes_of(format, report, whole_array));
}

void pbs_job_attributes_add(const struct pbs_job_format *format, const json_t *jobs,
                            json_t *records)
{
    for (size_t first = 0, end; first < json_array_size(jobs); first = end) {
        const json_t *most_active = json_array_get(jobs, first), *next;
        struct job_id id = job_id_of_key(most_active, "id");
        for (end = first + 1;
             (next = json_array_get(jobs, end)) && job_id_of_key(next, "id").number == id.number;
             end++) {
            if (pbs_report_activity(next) > pbs_report_activity(most_active))
                most_active = next;
        }
        if (id.index != NO_INDEX && format->whole_arrays)
            add_record(format, most_active, true, records);
        for (size_t i = first; i < end && (id.index == NO_INDEX || format->members); i++)
            add_record(format, json_array_get(jobs, i), false, records);
    }
}
