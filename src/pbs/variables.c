#include "pbs/variables.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "batch/spool.h"
#include "launch/preload.h"
#include "pbs/notation.h"

/* Sets the variable `prefix``name` to our own `name`, if we have one. */
static void pass_on(struct strings *changes, const char *prefix, const char *name)
{
    const char *value = getenv(name);
    if (value)
        strings_addf(changes, "%s%s=%s", prefix, name, value);
}

/* A job that is submitted from another job must not inherit that job's identity. */
static void inherit_everything(struct text *environment)
{
    for (char **entry = environ; *entry; entry++) {
        if (!string_starts(*entry, "PBS_") || string_starts(*entry, "PBS_DPREFIX="))
            text_add_bytes(environment, *entry, strlen(*entry) + 1);
    }
}

static void add_named(const struct batch_options *options, struct strings *changes,
                      struct batch_diagnostics *diags)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct batch_option *option = &options->items[i];
        if (!string_starts(option->name, "v."))
            continue;
        const char *name = option->name + 2, *value = option->value ? option->value : getenv(name);
        if (value)
            strings_addf(changes, "%s=%s", name, value);
        else
            batch_warn(diags, option->line, "-v: %.80s is not set, so the job does not get it",
                       name);
    }
}

static void add_origin(const struct batch_job *job, const char *queue,
                       const struct instance *instance, struct strings *changes)
{
    static const char *const names[] = {"LANG", "MAIL", "PATH", "SHELL", "TZ"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        pass_on(changes, "PBS_O_", names[i]);
    const char *given = batch_option_value(&job->options, "w");
    AUTO_FREE char *workdir = batch_job_resolve(job, given ? given : ".");
    AUTO_FREE char *start = pbs_job_start_directory(job);
    strings_addf(changes, "PBS_O_HOME=%s", job->home);
    strings_addf(changes, "PBS_O_LOGNAME=%s", account_label(geteuid()).text);
    strings_addf(changes, "PBS_O_HOST=%s", instance->host.name);
    struct utsname system;
    if (uname(&system) == 0)
        strings_addf(changes, "PBS_O_SYSTEM=%s", system.sysname);
    strings_addf(changes, "PBS_O_QUEUE=%s", queue);
    strings_addf(changes, "PBS_O_WORKDIR=%s", workdir);
    strings_addf(changes, "PBS_SERVER=%s", job->server);
    if (batch_option_find(&job->options, "d"))
        strings_addf(changes, "PBS_O_INITDIR=%s", start);
}

void pbs_variables_at_submission(struct batch_submission *submission,
                                 const struct instance *instance)
{
    const struct batch_job *job = &submission->job;
    AUTO_STRINGS struct strings changes = {0};
    if (batch_option_find(&job->options, "V"))
        inherit_everything(&submission->environment);
    batch_submission_add_login(submission);
    if (submission->plan.interactive)
        pass_on(&changes, "", "TERM");
    if (submission->plan.interactive && batch_option_find(&job->options, "X")) {
        pass_on(&changes, "", "DISPLAY");
        pass_on(&changes, "", "XAUTHORITY");
    }
    batch_submission_change(submission, &changes);
    add_named(&job->options, &changes, &submission->diags);
    batch_submission_change(submission, &changes);

    AUTO_FREE char *commands = batch_commands_folder(&pbs_dialect);
    const char *path = environment_get(&submission->environment, "PATH");
    if (!path)
        strings_addf(&changes, "PATH=%s:" BATCH_LOGIN_PATH, commands);
    else if (!strstr(path, commands))
        strings_addf(&changes, "PATH=%s:%s", path, commands);
    add_origin(job, submission->plan.queue, instance, &changes);
    instance_variables(instance, &changes);
    batch_submission_change(submission, &changes);
}

struct counts {
    int64_t slots, cpus, gpus;
};

static void count_task(const struct batch_job *job, const json_t *task, struct counts *counts)
{
    counts->slots += batch_task_number(job, task, "slots", 1);
    counts->cpus += batch_task_number(job, task, "cpus", 1);
    counts->gpus += (int64_t)json_array_size(json_object_get(task, "gpus"));
}

/* Unlike the job's options, this has its queue's defaults. */
static bool has_resource(const struct batch_job *job, const char *name)
{
    return json_object_get(json_object_get(job->tags, "resources"), name);
}

static void add_threads(const struct batch_job *job, const json_t *task, struct strings *variables)
{
    int64_t threads = batch_task_number(job, task, "threads", UNKNOWN);
    int64_t cpus = batch_task_number(job, task, "cpus", 1);
    if (threads != UNKNOWN) {
        strings_addf(variables, "OMP_NUM_THREADS=%" PRId64, threads);
    } else if (has_resource(job, "select") && !getenv("OMP_NUM_THREADS")) {
        strings_addf(variables, "OMP_NUM_THREADS=%" PRId64, MAX(cpus, 1));
        /* So that a job which this one submits with -V does not take it for its owner's. */
        strings_addf(variables, OWN_THREADS_VARIABLE "=%" PRId64, MAX(cpus, 1));
    }
    if (batch_option_find(&job->options, "l.select") || batch_option_find(&job->options, "l.ncpus"))
        strings_addf(variables, "NCPUS=%" PRId64, threads == UNKNOWN ? cpus : threads);
}

static void add_allocation(const struct batch_job *job, size_t rank, struct strings *variables)
{
    AUTO_STRINGS struct strings hosts = {0};
    batch_job_hosts(job, &hosts);
    const char *own = rank < hosts.count ? hosts.items[rank] : "";
    const json_t *first = NULL; /* of this host's tasks */
    struct counts all = {0}, here = {0};
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const json_t *task = json_array_get(job->tasks, i);
        count_task(job, task, &all);
        if (!string_equal(json_get_string(task, "host", ""), own))
            continue;
        count_task(job, task, &here);
        first = first ? first : task;
    }
    strings_addf(variables, "HOSTNAME=%s", own);
    strings_addf(variables, "PBS_NODENUM=%zu", rank);
    strings_addf(variables, "PBS_NP=%" PRId64, all.slots);
    strings_addf(variables, "PBS_NUM_NODES=%zu", hosts.count);
    strings_addf(variables, "PBS_NUM_PPN=%" PRId64, here.slots);
    bool gave_totals =
        !has_resource(job, "select") && (has_resource(job, "ncpus") || has_resource(job, "ngpus"));
    strings_addf(variables, "PBS_NCPUS=%" PRId64, gave_totals ? all.cpus : here.cpus);
    strings_addf(variables, "PBS_NGPUS=%" PRId64, gave_totals ? all.gpus : here.gpus);
    add_threads(job, first, variables);
}

void pbs_variables_at_start(const struct batch_job *job, const char *spool,
                            struct strings *variables)
{
    AUTO_FREE char *id = pbs_id_text(job->id, false, job->server), *name = pbs_job_name(job);
    AUTO_FREE char *origin = xasprintf("%s %s", id, job->directory);
    strings_addf(variables, "PBS_JOBID=%s", id);
    strings_addf(variables, "PBS_JOBNAME=%s", name);
    strings_addf(variables, "PBS_JOBCOOKIE=%016" PRIX64, bytes_hash(origin, strlen(origin)));
    strings_addf(variables, "PBS_QUEUE=%s", json_get_string(job->tags, "queue", ""));
    strings_addf(variables, "PBS_ENVIRONMENT=PBS_%s",
                 batch_option_find(&job->options, "I") ? "INTERACTIVE" : "BATCH");
    strings_add(variables, "PBS_VERSION=gpulot-" GPULOT_VERSION);
    strings_add(variables, "PBS_VNODENUM=0");
    strings_add(variables, "PBS_TASKNUM=1");
    AUTO_FREE char *sandbox = pbs_job_sandbox(job);
    strings_addf(variables, "PBS_JOBDIR=%s", sandbox ? sandbox : job->home);
    if (job->id.index != NO_INDEX) {
        AUTO_FREE char *array = pbs_id_text(job->id, true, job->server);
        strings_addf(variables, "PBS_ARRAY_ID=%s", array);
        strings_addf(variables, "PBS_ARRAYID=%d", job->id.index);
        strings_addf(variables, "PBS_ARRAY_INDEX=%d", job->id.index);
    }
    if (job->time_limit_s)
        strings_addf(variables, "PBS_WALLTIME=%" PRId64, job->time_limit_s);
    AUTO_FREE char *node_file = pbs_job_node_file(job, spool);
    strings_addf(variables, "PBS_NODEFILE=%s", node_file);
    strings_addf(variables, "PBS_GPUFILE=%sgpu", node_file);
    add_allocation(job, job->rank, variables);
}
