#include "pbs/job_attributes.h"

#include <inttypes.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/output.h"
#include "batch/reports.h"
#include "pbs/job.h"
#include "pbs/notation.h"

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
    switch (batch_report_state(report)) {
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

static int64_t exit_status_of(const json_t *report, bool pro)
{
    int64_t code = json_get_integer(report, "exit_code", UNKNOWN);
    int64_t signal = json_get_integer(report, "signal", UNKNOWN);
    switch (batch_report_state(report)) {
    case JOB_TIMEOUT:
        return pro ? STATUS_OVER_WALLTIME_PRO : STATUS_OVER_WALLTIME;
    case JOB_LOST:
        return STATUS_LOST;
    case JOB_CANCELLED:
        /* PSI/J recognises a deleted job only by 265. A script that caught TERM did not succeed. */
        return PBS_SIGNAL_BASE + (pro || signal == SIGKILL ? SIGKILL : SIGTERM);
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
        strftime(text, sizeof text, "%a %b %e %T %Y", &fields))
        put(attributes, key, text);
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

static json_t *resources_of(const json_t *report, const struct batch_job *job)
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
        {"J", "job_array_request"},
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

static void put_progress(json_t *attributes, const json_t *report, bool pro)
{
    int64_t started_ms = time_of(report, "started_at"), ended_ms = time_of(report, "ended_at");
    if (started_ms != UNKNOWN) {
        int64_t run_ms = (ended_ms == UNKNOWN ? clock_wall_ms() : ended_ms) - started_ms;
        json_object_set_new(
            attributes, "resources_used",
            json_pack("{ss}", "walltime", batch_time_label(MAX(run_ms, 0) / 1000).text));
    }
    put_time(attributes, "start_time", started_ms);
    put_time(attributes, "comp_time", ended_ms);
    if (job_state_ended(batch_report_state(report)))
        json_object_set_new(attributes, pro ? "Exit_status" : "exit_status",
                            json_integer(exit_status_of(report, pro)));
    if (json_is_string(json_object_get(report, "reason")))
        json_object_set(attributes, "comment", json_object_get(report, "reason"));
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
    job.id.index = whole_array ? NO_INDEX : job.id.index;
    json_t *attributes = json_object();
    AUTO_FREE char *name = pbs_job_name(&job);
    AUTO_FREE char *owner = xasprintf("%s@%s", cell_of(report, "user").text, host);
    char letter = letter_of(report);
    put(attributes, "Job_Name", name);
    put(attributes, "Job_Owner", owner);
    put(attributes, "job_state",
        (char[]){(char)(letter == 'C' && format->pro ? 'F' : letter), '\0'});
    put(attributes, "queue",
        json_get_string(job.tags, "queue", pbs_config_default_queue(&client->config->pbs)));
    put(attributes, "server", server);
    put(attributes, "Hold_Types",
        batch_report_state(report) == JOB_HELD ? "u"
        : letter == 'H'                        ? "s"
                                               : "n");
    json_object_set(attributes, "Priority", json_object_get(report, "priority"));
    put(attributes, "Rerunable", json_get_bool(report, "requeue") ? "True" : "False");
    put_time(attributes, "ctime", time_of(report, "submitted_at"));
    put_time(attributes, "Execution_Time", json_get_integer(report, "not_before_ms", UNKNOWN));
    json_object_set_new(attributes, "Resource_List", resources_of(report, &job));
    if (job.directory)
        put_options(attributes, &job, json_get_string(json_array_get(job.tasks, 0), "host", host));
    if (job.id.index != NO_INDEX)
        json_object_set_new(attributes, "job_array_id", json_integer(job.id.index));
    if (!whole_array)
        put_allocation(attributes, &job);
    if (!whole_array || letter == 'C')
        put_progress(attributes, report, format->pro);
    return attributes;
}

/* An array shows the state of its most active job, or else of a job that failed. */
static int activity_of(const json_t *report)
{
    static const char rising[] = "CHWQER";
    return (int)(strchr(rising, letter_of(report)) - rising) +
           (batch_report_state(report) != JOB_DONE);
}

void pbs_job_attributes_add(const struct pbs_job_format *format, const json_t *jobs,
                            json_t *records)
{
    for (size_t i = 0; i < json_array_size(jobs);) {
        const json_t *report = json_array_get(jobs, i++), *next;
        struct job_id id = job_id_of_key(report, "id");
        bool whole_array = id.index != NO_INDEX && !format->expand_arrays;
        for (; whole_array && (next = json_array_get(jobs, i)) &&
               job_id_of_key(next, "id").number == id.number;
             i++)
            report = activity_of(next) > activity_of(report) ? next : report;
        AUTO_FREE char *key = pbs_id_text(id, whole_array, batch_client_server(format->client, id));
        json_object_set_new(records, key, attributes_of(format, report, whole_array));
    }
}

static void keep_most_active(json_t *report, void *jobs)
{
    size_t last = json_array_size(jobs) - 1;
    const json_t *kept = json_array_get(jobs, last);
    if (!kept || job_id_of_key(kept, "id").number != job_id_of_key(report, "id").number)
        json_array_append(jobs, report);
    else if (activity_of(report) > activity_of(kept))
        json_array_set(jobs, last, report);
}

static void keep_all(json_t *report, void *jobs)
{
    json_array_append(jobs, report);
}

static int compare_reports(const void *a, const void *b)
{
    struct job_id first = job_id_of_key(*(json_t *const *)a, "id"),
                  second = job_id_of_key(*(json_t *const *)b, "id");
    return job_id_before(second, first) - job_id_before(first, second);
}

json_t *pbs_jobs_fetch(struct batch_client *client, const struct job_id *id, int64_t since_ms,
                       bool expand_arrays, struct error *err)
{
    AUTO_JSON json_t *jobs = json_array();
    batch_report_visitor *keep = expand_arrays ? keep_all : keep_most_active;
    if ((id ? batch_reports_of(client, *id, keep, jobs, err)
            : batch_reports_since(client, since_ms, keep, jobs, err)) < 0)
        return NULL;
    size_t count = json_array_size(jobs);
    AUTO_FREE json_t **order = xcalloc(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(jobs, i);
    qsort(order, count, sizeof(json_t *), compare_reports);
    json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, order[i]);
    return sorted;
}
