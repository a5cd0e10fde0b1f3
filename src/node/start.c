#include "node/start.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/log.h"
#include "inventory/unit.h"
#include "job/launch.h"
#include "launch/caller.h"
#include "launch/command.h"
#include "launch/job_folder.h"
#include "launch/request.h"
#include "launch/status_file.h"
#include "launch/variables.h"
#include "manager/attempts.h"
#include "manager/snapshot.h"
#include "node/account.h"
#include "node/foreign_procs.h"
#include "node/job_file.h"
#include "node/journal.h"
#include "node/modes.h"
#include "node/monitor.h"
#include "node/node_job.h"
#include "node/notices.h"
#include "node/shares.h"
#include "place/explain.h"
#include "rpc/server.h"
#include "worker/worker.h"

static void add_tokens(const struct node_job *job, struct text *tokens)
{
    if (job->parent)
        add_tokens(job->parent, tokens);
    text_separate(tokens, ",");
    text_add(tokens, job->record.token);
}

static int add_variables(const struct node_job *job, struct strings *variables, struct error *err)
{
    const struct local_node *n = job->node;
    AUTO_TEXT struct text tokens = {0};
    add_tokens(job, &tokens);
    int64_t limit_s = job->request->time_limit_s;
    const struct job_facts facts = {
        job->id,
        text_get(&tokens),
        n->inventory,
        &job->record.grant,
        node_job_reachable(job),
        n->config->mask_by_uuid,
        .attempt = job->launch.attempt,
        .deadline_s = limit_s ? clock_wall_ms() / 1000 + limit_s : 0,
        /* A front door that has a manifest has its own rules for threads. */
        .threads =
            job->launch.spec.exec.wants_manifest ? 0 : (node_job_cpu_milli(job) + 999) / 1000,
    };
    variables_for_job(&facts, variables);
    if (*job->launch.spec.origin.host)
        variables_for_hosts(&job->launch, job->record.grant.gpu_count, variables);
    strings_add_all(variables, &job->launch.variables);
    return shares_add_variables(n, job, variables, err);
}

static int confine(const struct node_job *job, struct error *err)
{
    const struct local_node *n = job->node;
    const struct grant *grant = &job->record.grant;
    struct confinement confinement = {.cpu_milli = node_job_cpu_milli(job),
                                      .ram_mib = node_job_ram_mib(job),
                                      .processes = n->config->max_processes};
    node_devices_not_granted(n, grant, &confinement.denied);
    AUTO_FREE dev_t *numbers = confinement.denied.numbers;
    return cgroup_create(n->cgroups, job_id_label(job->id).text, &confinement, err);
}

static int add_descriptors(const struct node_job *job, struct launch_request *request,
                           struct error *err)
{
    int fd = job_file_create(job, err);
    for (size_t i = 0; fd >= 0; i++) {
        request->fds[request->fd_count++] = fd;
        if (i == job->claim_count)
            return 0;
        if ((fd = fcntl(job->claims[i], F_DUPFD_CLOEXEC, 0)) < 0)
            error_errno(err, errno, "cannot hand on a claim");
    }
    return -1;
}

/* Moves what a background job executes out of its launch. */
static void take_command(struct node_job *job, struct launch_request *request)
{
    struct job_spec *spec = &job->launch.spec;
    job_spec_command(spec, job->launch.line, &request->argv);
    SWAP(request->attrs, spec->exec.attrs);
    SWAP(request->credential, spec->credential);
    SWAP(request->environment, job->launch.environment);
    request->output = TAKE(spec->exec.output);
    request->error = TAKE(spec->exec.error);
    request->log = node_log_path(job->node, job->id);
    request->max_log_mib = job->node->config->history_max_log_mib;
    request->attempt = job->launch.attempt;
    request->makes_folders = spec->exec.makes_folders;
    request->is_line = job->launch.line != NULL;
    if (job->record.confined)
        cgroup_procs_files(job->node->cgroups, request->id.text, &request->cgroup_files);
}

static int launch(struct node_job *job, struct error *err)
{
    struct local_node *n = job->node;
    bool foreground = node_job_is_foreground(job);
    AUTO_LAUNCH_REQUEST struct launch_request request = {
        .id = job_id_label(job->id),
        .time_limit_s = job->request->time_limit_s,
        .grace_s = node_job_grace_s(job),
        .warning = job->launch.spec.sched.warning,
        .report_always = job->request->mode != COMPUTE_MODE_UNKNOWN,
        .manifest = job_launch_manifest(&job->launch, job->request),
        .joins_cgroup = foreground && job->record.confined,
        .multi_node = job->launch.hosts.count > 1,
    };
    if (request.manifest)
        request.folder = job_folder_path(n->config->scratch_folder, job->record.token);
    /* A `gpulot run` inside a batch job is still in that job. */
    if (request.folder || !foreground)
        environment_add_change(&request.variables, JOB_FOLDER_VARIABLE, request.folder);
    if (add_variables(job, &request.variables, err) < 0 ||
        (job->record.confined && confine(job, err) < 0) || add_descriptors(job, &request, err) < 0)
        return -1;
    if (!foreground)
        take_command(job, &request);

    AUTO_MESSAGE struct message message = {0};
    launch_request_encode(&request, &message);
    if (!foreground)
        return launcher_send(&n->launcher, n->instance, n->cgroups, &message, err);
    rpc_push(job->connection.rpc, &message);
    return 0;
}

/* Returns as account_resolve does. A `gpulot run` on this host is already its owner's. */
static int resolve_account(struct node_job *job, struct error *err)
{
    struct job_spec *spec = &job->launch.spec;
    if (job->has_account || node_job_is_foreground(job))
        return 1;
    return account_resolve(job->node, &spec->origin, job->owner, job->created_ms, &spec->credential,
                           err);
}

/* The node starts nothing for a while, so that the job is not sent here again at once. */
static void give_back_and_pause(struct node_job *job, const struct error *failure)
{
    node_note_failed_start(job->node, failure->text);
    node_job_give_back(job, failure->text, OBSTACLE_NONE);
}

static bool could_ever_run_here(const struct node_job *job)
{
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, job->node->manager, job->parent ? job->parent->id : NO_JOB, POOL_BARE);
    return place_could_ever(snapshot.pass.pool, job->request, NULL);
}

static int enter_directory(const void *input, struct text *output, struct error *err)
{
    const struct job_spec *spec = &((const struct node_job *)input)->launch.spec;
    if (command_become_user(&spec->credential, err) < 0)
        return -1;
    enum start_obstacle obstacle = caller_enter_directory(&spec->exec.attrs, err);
    if (obstacle)
        text_addf(output, "%s %s", start_obstacle_name(obstacle), err->text);
    return 0;
}

static void on_directory_checked(const struct text *output, const struct error *failure,
                                 void *context)
{
    struct node_job *job = context;
    job->directory_check = NULL;
    job->directory_checked = true;
    rpc_server_wake(job->node->server);
    if (job->phase != PHASE_STARTING || (!failure && !output->length))
        return;
    AUTO_FREE char *words = failure
                                ? xasprintf("passing cannot enter %s: %s",
                                            job->launch.spec.exec.attrs.directory, failure->text)
                                : xstrdup(text_get(output));
    char *reason = words;
    enum start_obstacle obstacle = start_obstacle_from_name(strsep(&reason, " "));
    node_job_give_back(job, reason, obstacle);
}

/* Once a job has begun on one of its hosts, it is too late to try others. */
static bool directory_is_there(struct node_job *job)
{
    if (job->may_begin || job->directory_checked || node_job_is_foreground(job) ||
        !job->launch.spec.exec.attrs.directory)
        return true;
    if (!job->directory_check)
        job->directory_check =
            worker_start_for_user(job->node->directory_checks, job->owner, enter_directory, job,
                                  on_directory_checked, job);
    return false;
}

/* The caller frees it. NULL if the card is as the job's grant took it to be. */
static char *what_has_changed(const struct node_job *job, const struct grant_gpu *card)
{
    struct gpu_unit unit = gpu_unit_find(job->node->inventory, card->uuid);
    if (!unit.gpu)
        return xasprintf("the driver no longer lists %s", card->uuid);
    if (unit.gpu->health != HEALTH_HEALTHY &&
        (unit.gpu->health != HEALTH_DRAINED || !unit.gpu->set_aside))
        return xasprintf("%s is %s: %s", card->uuid, health_name(unit.gpu->health),
                         unit.gpu->health_reason);
    struct foreign_use foreign = foreign_procs_on(job->node, unit.gpu, unit.slice);
    if (!job->request->ignore_outsiders && foreign.newest_scan > job->granted_after_scan)
        return xasprintf("%s has just been taken outside gpulot by %s", card->uuid,
                         foreign.blocker);
    return NULL;
}

void start_check_cards(struct local_node *n)
{
    NODE_EACH_OUTER_JOB (job, n) {
        if (!job->listed_at_scan || n->scans_done < job->listed_at_scan)
            continue;
        job->listed_at_scan = 0;
        for (size_t i = 0; job->phase == PHASE_STARTING && i < job->record.grant.gpu_count; i++) {
            AUTO_FREE char *change = what_has_changed(job, &job->record.grant.gpus[i]);
            if (change)
                node_job_give_back(job, change, OBSTACLE_NONE);
        }
    }
}

/* Whether the job's user is known, its cards are free, its modes are set and its prolog has run. If
 * that cannot be, it is given back. */
static bool prepare(struct node_job *job)
{
    struct error err;
    int account = resolve_account(job, &err);
    if (account < 0 && err.kind == ERROR_BUSY)
        give_back_and_pause(job, &err);
    else if (account < 0)
        node_job_give_back(job, err.text,
                           err.kind == ERROR_NOT_FOUND ? OBSTACLE_PASSING : OBSTACLE_LASTING);
    else if (account > 0)
        job->has_account = true;
    if (!job->has_account || !directory_is_there(job) || job->listed_at_scan)
        return false;

    enum modes_state modes = modes_check(job->node, job, &err);
    if (modes == MODES_FAILED)
        node_job_give_back(job, err.text,
                           could_ever_run_here(job) ? OBSTACLE_NONE : OBSTACLE_LASTING);
    return modes == MODES_SETTLED && scripts_run_prolog(job);
}

static void start(struct node_job *job)
{
    struct error err;
    if (launch(job, &err) == 0) {
        job->phase = PHASE_RUNNING;
        job->limit_sent_s = job->request->time_limit_s;
        job->launched_after_scan = job->node->scans_done;
        journal_start(job);
        if (job->in_manager)
            attempt_note_launch(job->node->manager, job->context);
    } else if (node_job_is_foreground(job) || err.kind == ERROR_INVALID) {
        node_job_stop(job, STOP_CANNOT_START, err.text);
    } else {
        give_back_and_pause(job, &err);
    }
    job_launch_clear(&job->launch);
}

void start_ready_jobs(struct local_node *n)
{
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (job->phase != PHASE_STARTING || !prepare(job))
            continue;
        if (job->may_begin) {
            start(job);
        } else if (!job->ready) {
            job->ready = true;
            IGNORE(node_job_report(job, NULL));
        }
    }
    notices_start(n);
    struct error err;
    if (launcher_flush(&n->launcher, &err) < 0)
        log_notice("%s; another is started", err.text);
    if (n->launcher.unsent_count)
        monitor_poll_soon(n);
}
