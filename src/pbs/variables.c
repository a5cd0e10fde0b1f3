#include "pbs/variables.h"

#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "pbs/notation.h"

#define LOGIN_PATH "/usr/local/bin:/usr/bin:/bin"

char *pbs_commands_folder(void)
{
    AUTO_FREE char *path = path_beside_program("../lib/gpulot/pbs");
    return path_absolute(path);
}

void pbs_commands_reach(void)
{
    AUTO_FREE char *commands = pbs_commands_folder();
    const char *path = getenv("PATH");
    AUTO_FREE char *longer = xasprintf("%s:%s", path ? path : LOGIN_PATH, commands);
    if (!path || !strstr(path, commands))
        setenv("PATH", longer, true);
}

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

static void apply(struct text *environment, struct strings *changes)
{
    environment_change(environment, changes);
    strings_clear(changes);
}

static void add_account(const struct pbs_job *job, struct strings *changes)
{
    const struct passwd *account = getpwuid(geteuid());
    /* A service account's shell may be nologin or false. */
    bool usable = account && access(account->pw_shell, X_OK) == 0 &&
                  !strstr(account->pw_shell, "nologin") && !strstr(account->pw_shell, "false");
    strings_addf(changes, "SHELL=%s", usable ? account->pw_shell : "/bin/sh");
    strings_addf(changes, "HOME=%s", job->home);
    strings_addf(changes, "USER=%s", account_label(geteuid()).text);
    strings_addf(changes, "LOGNAME=%s", account_label(geteuid()).text);
}

static void add_named(const struct pbs_options *options, struct strings *changes,
                      struct pbs_diagnostics *diags)
{
    for (size_t i = 0; i < options->count; i++) {
        const struct pbs_option *option = &options->items[i];
        if (!string_starts(option->name, "v."))
            continue;
        const char *name = option->name + 2, *value = option->value ? option->value : getenv(name);
        if (value)
            strings_addf(changes, "%s=%s", name, value);
        else
            pbs_warn(diags, option->line, "-v: %.80s is not set, so the job does not get it", name);
    }
}

static void add_origin(const struct pbs_job *job, const char *queue,
                       const struct instance *instance, struct strings *changes)
{
    static const char *const names[] = {"LANG", "MAIL", "PATH", "SHELL", "TZ"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        pass_on(changes, "PBS_O_", names[i]);
    const char *given = pbs_option_value(&job->options, "w");
    AUTO_FREE char *workdir = pbs_job_resolve(job, given ? given : ".");
    AUTO_FREE char *start = pbs_job_start_directory(job);
    strings_addf(changes, "PBS_O_HOME=%s", job->home);
    strings_addf(changes, "PBS_O_LOGNAME=%s", account_label(geteuid()).text);
    strings_addf(changes, "PBS_O_HOST=%s", instance->host.name);
    strings_addf(changes, "PBS_O_QUEUE=%s", queue);
    strings_addf(changes, "PBS_O_WORKDIR=%s", workdir);
    strings_addf(changes, "PBS_SERVER=%s", job->server);
    if (pbs_option_find(&job->options, "d"))
        strings_addf(changes, "PBS_O_INITDIR=%s", start);
}

void pbs_variables_at_submission(const struct pbs_job *job, const char *queue,
                                 const struct instance *instance, struct text *environment,
                                 struct pbs_diagnostics *diags)
{
    static const char *const to_site[] = {"GPULOT_NODE", "XDG_CONFIG_HOME", "XDG_STATE_HOME"};
    AUTO_STRINGS struct strings changes = {0};
    if (pbs_option_find(&job->options, "V"))
        inherit_everything(environment);
    add_account(job, &changes);
    for (size_t i = 0; i < ARRAY_LEN(to_site); i++)
        pass_on(&changes, "", to_site[i]);
    if (pbs_option_find(&job->options, "I"))
        pass_on(&changes, "", "TERM");
    if (pbs_option_find(&job->options, "I") && pbs_option_find(&job->options, "X")) {
        pass_on(&changes, "", "DISPLAY");
        pass_on(&changes, "", "XAUTHORITY");
    }
    apply(environment, &changes);
    add_named(&job->options, &changes, diags);
    apply(environment, &changes);

    AUTO_FREE char *commands = pbs_commands_folder();
    const char *path = environment_get(environment, "PATH");
    if (!path)
        strings_addf(&changes, "PATH=%s:" LOGIN_PATH, commands);
    else if (!strstr(path, commands))
        strings_addf(&changes, "PATH=%s:%s", path, commands);
    add_origin(job, queue, instance, &changes);
    instance_variables(instance, &changes);
    apply(environment, &changes);
}

static void add_allocation(const struct pbs_job *job, size_t rank, struct strings *variables)
{
    AUTO_STRINGS struct strings hosts = {0};
    pbs_job_hosts(job, &hosts);
    const char *own = rank < hosts.count ? hosts.items[rank] : "";
    const json_t *first = NULL; /* of this host's tasks */
    int64_t slots = 0, own_slots = 0;
    for (size_t i = 0; i < json_array_size(job->tasks); i++) {
        const json_t *task = json_array_get(job->tasks, i);
        slots += pbs_task_number(job, task, "slots", 1);
        if (!string_equal(json_get_string(task, "host", ""), own))
            continue;
        own_slots += pbs_task_number(job, task, "slots", 1);
        first = first ? first : task;
    }
    strings_addf(variables, "HOSTNAME=%s", own);
    strings_addf(variables, "PBS_NODENUM=%zu", rank);
    strings_addf(variables, "PBS_NP=%" PRId64, slots);
    strings_addf(variables, "PBS_NUM_NODES=%zu", hosts.count);
    strings_addf(variables, "PBS_NUM_PPN=%" PRId64, own_slots);
    int64_t threads = pbs_task_number(job, first, "threads", UNKNOWN);
    if (threads != UNKNOWN)
        strings_addf(variables, "OMP_NUM_THREADS=%" PRId64, threads);
    if (pbs_option_find(&job->options, "l.select") || pbs_option_find(&job->options, "l.ncpus"))
        strings_addf(variables, "NCPUS=%" PRId64,
                     threads == UNKNOWN ? pbs_task_number(job, first, "cpus", 1) : threads);
}

void pbs_variables_at_start(const struct pbs_job *job, const json_t *manifest,
                            struct strings *variables)
{
    AUTO_FREE char *id = pbs_id_text(job->id, false, job->server), *name = pbs_job_name(job);
    AUTO_FREE char *origin = xasprintf("%s %s", id, job->directory);
    strings_addf(variables, "PBS_JOBID=%s", id);
    strings_addf(variables, "PBS_JOBNAME=%s", name);
    strings_addf(variables, "PBS_JOBCOOKIE=%016" PRIX64, bytes_hash(origin, strlen(origin)));
    strings_addf(variables, "PBS_QUEUE=%s", json_get_string(job->tags, "queue", ""));
    strings_addf(variables, "PBS_ENVIRONMENT=PBS_%s",
                 pbs_option_find(&job->options, "I") ? "INTERACTIVE" : "BATCH");
    strings_add(variables, "PBS_VERSION=gpulot-" GPULOT_VERSION);
    strings_add(variables, "PBS_VNODENUM=0");
    strings_add(variables, "PBS_TASKNUM=1");
    if (job->id.index != NO_INDEX) {
        strings_addf(variables, "PBS_ARRAYID=%d", job->id.index);
        strings_addf(variables, "PBS_ARRAY_INDEX=%d", job->id.index);
    }
    int64_t walltime_s = json_get_integer(manifest, "time_limit_s", 0);
    if (walltime_s)
        strings_addf(variables, "PBS_WALLTIME=%" PRId64, walltime_s);
    add_allocation(job, (size_t)json_get_integer(manifest, "rank", 0), variables);
}
