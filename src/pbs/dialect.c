/* What the shared code asks of PBS. */
#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "batch/outputs.h"
#include "batch/script.h"
#include "batch/spool.h"
#include "pbs/job.h"
#include "pbs/notation.h"
#include "pbs/paths.h"
#include "pbs/resources.h"
#include "pbs/variables.h"

static void add_tags(const struct batch_plan *plan, json_t *tags)
{
    json_t *resources = json_object();
    for (size_t i = 0; i < plan->options.count; i++) {
        const struct batch_option *option = &plan->options.items[i];
        if (string_starts(option->name, "l."))
            json_object_set_new(resources, option->name + 2, json_from_bytes(option->value));
    }
    if (plan->resources.mode)
        json_object_set_new(resources, "gpu_mode",
                            json_string(pbs_mode_name(plan->resources.mode)));
    json_object_set_new(tags, "resources", resources);

    json_object_set_new(tags, "ngpus", json_integer(batch_resources_totals(&plan->resources).gpus));
}

static int write_files(const struct batch_job *job, const char *spool, struct error *err)
{
    AUTO_TEXT struct text nodes = {0}, gpus = {0};
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const json_t *task = json_array_get(job->tasks, i), *cards = json_object_get(task, "gpus");
        const char *host = json_get_string(task, "host", "");
        for (int64_t slots = batch_task_number(job, task, "slots", 1); slots > 0; slots--)
            text_addf(&nodes, "%s\n", host);
        for (size_t j = 0; j < json_array_size(cards); j++)
            text_addf(&gpus, "%s-gpu%d\n", host,
                      (int)json_get_integer(json_array_get(cards, j), "index", UNKNOWN));
    }
    AUTO_FREE char *node_file = pbs_job_node_file(job, spool);
    AUTO_FREE char *gpu_file = xasprintf("%sgpu", node_file);
    if (batch_spool_write(node_file, &nodes, err) < 0)
        return -1;
    return gpus.length ? batch_spool_write(gpu_file, &gpus, err) : 0;
}

/* A script that asks for a sandbox takes its first directory for its own, and may empty it. */
static int prepare_host(const struct batch_job *job, const char *spool, struct error *err)
{
    AUTO_FREE char *sandbox = pbs_job_sandbox(job);
    if (sandbox && !batch_option_find(&job->options, "d") &&
        !batch_option_find(&job->options, "l.wd") && chdir(sandbox) < 0)
        return error_errno(err, errno, "%s", sandbox);
    return write_files(job, spool, err);
}

static void describe_start(const struct batch_job *job, struct batch_start *start)
{
    const char *given = batch_option_value(&job->options, "S"), *own = getenv("SHELL");
    const char *arguments = batch_option_value(&job->options, "F");
    *start = (struct batch_start){.appends = batch_is_restart(),
                                  .reads_profile = true,
                                  .shell = given ? xstrndup(given, strcspn(given, "@,"))
                                                 : xstrdup(own ? own : "/bin/sh")};
    IGNORE(batch_words_split(arguments ? arguments : "", &start->arguments, NULL));
    AUTO_TEXT struct text environment = {0};
    environment_capture(&environment);
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++)
        start->outputs[stream] = pbs_job_path(job, stream, &environment);
}

static bool compose_mail(const struct batch_job *job, enum batch_event event, int wait_status,
                         struct batch_letter *letter)
{
    static const char *const news[] = {"Begun execution", "Aborted", "Execution terminated"};
    const char *events = batch_option_value(&job->options, "m");
    events = events ? events : "a";
    if (!strchr(events, "bae"[event]) &&
        !(event == BATCH_ENDED && wait_status && strchr(events, 'f')))
        return false;

    AUTO_FREE char *id = pbs_id_text(job->id, false, job->server), *name = pbs_job_name(job);
    letter->addresses = batch_option_value(&job->options, "M");
    text_addf(&letter->subject, "PBS JOB %s", id);
    text_addf(&letter->body, "PBS Job Id: %s\nJob Name:   ", id);
    text_add_printable(&letter->body, name);
    text_addf(&letter->body, "\nExec host:  %s\n%s\n",
              json_get_string(json_array_get(job->tasks, 0), "host", ""), news[event]);
    if (event == BATCH_ABORTED)
        text_addf(&letter->body, "It was told to end; 'qstat -f %s' says why.\n", id);
    if (event == BATCH_ENDED)
        text_addf(&letter->body, "Exit_status=%d\n",
                  WIFSIGNALED(wait_status) ? PBS_SIGNAL_BASE + WTERMSIG(wait_status)
                                           : WEXITSTATUS(wait_status));
    return true;
}

static void explain_abort(const struct batch_job *job, struct text *line)
{
    if (batch_job_is_out_of_time(job))
        text_addf(line, "=>> PBS: job killed: walltime exceeded limit %" PRId64 "\n",
                  job->time_limit_s);
}

/* The script itself is task 1. */
static void add_slot_variables(int64_t slot, struct strings *changes)
{
    strings_addf(changes, "PBS_VNODENUM=%" PRId64, slot);
    strings_addf(changes, "PBS_TASKNUM=%" PRId64, slot + 2);
}

const struct batch_dialect pbs_dialect = {
    .name = "pbs",
    .submit_command = "qsub",
    .nodes_command = "pbsnodes",
    .task_command = "pbsdsh",
    .error_prefix = "",
    .gpu_option = "-l ngpus=1",
    .option_schedules = pbs_option_schedules,
    .option_is_stored = pbs_option_is_stored,
    .add_tags = add_tags,
    .add_variables = pbs_variables_at_start,
    .describe_start = describe_start,
    .compose_mail = compose_mail,
    .explain_abort = explain_abort,
    .write_files = prepare_host,
    .add_slot_variables = add_slot_variables,
};
