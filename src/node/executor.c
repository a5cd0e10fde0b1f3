#include "node/executor.h"

#include <unistd.h>

#include "base/alloc.h"
#include "job/launch.h"
#include "launch/cgroup.h"
#include "manager/attempts.h"
#include "manager/foreground.h"
#include "manager/jobs.h"
#include "node/local_node.h"
#include "node/masks.h"
#include "node/monitor.h"
#include "node/node_job.h"
#include "node/notices.h"
#include "node/pool.h"
#include "node/scan.h"
#include "node/shares.h"
#include "place/explain.h"
#include "place/pool_state.h"
#include "worker/user_db.h"

static struct local_node *node_of(struct executor *executor)
{
    return CONTAINER_OF(executor, struct local_node, executor);
}

static void fill_pool(struct executor *executor, struct job_id parent, enum pool_detail detail,
                      struct filled_pool *filled)
{
    node_fill_pool(node_of(executor), parent, detail, filled);
}

static void request_pass(struct executor *executor)
{
    node_want_scan(node_of(executor));
}

static int restrict_request(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                            struct request *request, struct error *err)
{
    (void)err;
    const struct local_node *n = node_of(executor);
    masks_apply(n, rpc, node_job_find(n, spec->client.parent), request);
    return 0;
}

/* With a broken driver and no card ever seen, nothing can be said of a request. Someone who waits
 * at a terminal is better told at once. */
static bool may_wait_for_driver(const struct node *node, const struct job_spec *spec,
                                const struct request *request)
{
    return (node->driver_state == DRIVER_MISMATCHED || node->driver_state == DRIVER_HUNG ||
            node->driver_state == DRIVER_RELEASED) &&
           !node->gpu_count && request_gpus(request) && !spec->client.process.pid &&
           !request->masked;
}

/* A card that has yet to give its first answer, if the request could be met were it to suit. */
static const struct gpu *unread_card(const struct node *node, const struct request *request)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->hangs && !*gpu->uuid && request_gpus(request) > 0 &&
            request_gpus(request) <= (int64_t)node->gpu_count && !request->masked)
            return gpu;
    }
    return NULL;
}

static void warn_of_what_is_not_enforced(const struct local_node *n, struct rpc *rpc,
                                         const struct task_group *group)
{
    if (group->cpu_milli && !(n->cgroups && cgroups_limit_cpus(n->cgroups)))
        rpc_notice(rpc, "--cpus is counted but not enforced: this host has no cpu cgroup");
    if (group->ram_mib && !(n->cgroups && cgroups_limit_ram(n->cgroups)))
        rpc_notice(rpc, "--ram is counted but not enforced: this host has no memory cgroup");
}

/* A private daemon must not be a way round the limits of the host's own. */
static int check_system_limits(const struct local_node *n, struct error *err)
{
    AUTO_FREE char *path = geteuid() == 0 ? NULL : instance_system_config(n->instance);
    struct config *config = path ? config_read(path, err) : NULL;
    if (!config)
        return 0;
    struct user_limits limits =
        limits_of_user(&config->limits, node_user_name(n, geteuid()).text, geteuid(), NULL);
    bool limited = config->confine_logins || limits.gpus != UNKNOWN || limits.time_s != UNKNOWN ||
                   limits.idle_s != UNKNOWN || config->limits.project_count;
    config_free(config);
    return limited ? error_set(err, ERROR_DENIED,
                               "this host's system-wide gpulotd limits your use of its cards, so a "
                               "private one takes no new job for them; unset GPULOT_HOME")
                   : 0;
}

static int validate(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                    const struct request *request, struct pool *pool, struct error *err)
{
    const struct local_node *n = node_of(executor);
    struct job_id parent = spec->client.parent;
    if (!parent.number && request_gpus(request) && check_system_limits(n, err) < 0)
        return -1;
    AUTO_TEXT struct text reason = {0};
    if (!place_could_ever(pool, request, &reason)) {
        const struct gpu *unread = parent.number ? NULL : unread_card(n->inventory, request);
        if (!unread && !may_wait_for_driver(n->inventory, spec, request)) {
            error_set(err, ERROR_REFUSED, "%s", text_get(&reason));
            return parent.number ? error_wrap(err, "inside job %s", job_id_label(parent).text) : -1;
        }
        rpc_notice(rpc, "it waits for the driver: %s",
                   unread ? unread->health_reason : n->inventory->driver_problem);
    }
    if (shares_admit(n, rpc, request, err) < 0)
        return -1;
    if (n->instance->system && !parent.number)
        warn_of_what_is_not_enforced(n, rpc, &request->groups[0]);
    return 0;
}

static int report(struct node_job *node_job, const struct node_status *status, struct error *err)
{
    struct job *job = node_job->context;
    /* There is no other host to try. */
    struct node_status here = *status;
    if (status->refused && status->obstacle != OBSTACLE_PASSING) {
        here.outcome.state = JOB_FAILED;
        here.obstacle = OBSTACLE_NONE;
        here.refused = false;
    }
    return attempt_report(node_job->node->manager, job, job->attempt->hosts[0].name, &here, err);
}

static struct node_job *add_job(struct local_node *n, struct job *job, const struct job_spec *spec)
{
    struct node_job *node_job = job->attempt->handle =
        node_job_new(n, job->entry.id, spec, job_request(job), &job->attempt->record);
    node_job->request->time_limit_s = job_attempt_limit_s(job);
    node_job->report = report;
    node_job->context = job;
    node_job->in_manager = node_job->may_begin = true;
    node_job->started_ms = job->attempt->started_ms;
    return node_job;
}

static void abandon(struct executor *executor, struct job *job)
{
    (void)executor;
    node_job_abandon(job->attempt->handle);
}

static int start(struct executor *executor, struct job *job, struct error *err)
{
    struct local_node *n = node_of(executor);
    struct submission *submission = job->submission;
    if (submission->last_reason && process_stopped(submission->client)) {
        foreground_set_suspended(submission, true);
        return error_set(err, ERROR_BUSY, "its 'gpulot run' is suspended");
    }
    AUTO_LAUNCH struct job_launch launch = JOB_LAUNCH_INIT;
    struct error damage = {0};
    if (attempt_describe(n->manager, job, &launch, &damage) < 0 && damage.kind != ERROR_INVALID)
        return error_set(err, ERROR_SYSTEM, "%s", damage.text);

    struct node_job *node_job = add_job(n, job, &launch.spec);
    SWAP(node_job->launch, launch);
    if (node_job_take_cards(node_job, err) < 0) {
        abandon(executor, job);
        return -1;
    }
    attempt_record_clear(&job->attempt->record);
    attempt_record_copy(&job->attempt->record, &node_job->record);
    if (submission->connection.rpc)
        node_job_attach_client(node_job, submission->connection.rpc);
    if (damage.kind)
        node_job_stop(node_job, STOP_CANNOT_START, damage.text);
    return 0;
}

static void resume(struct executor *executor, struct job *job, const struct job_spec *spec)
{
    node_job_resume(add_job(node_of(executor), job, spec), &job->attempt->stop,
                    job->state == JOB_CLEARING);
}

static void stop(struct executor *executor, struct job *job)
{
    (void)executor;
    struct node_job *node_job = job->attempt->handle;
    node_job->record.preempted = job->attempt->record.preempted;
    node_job_stop(node_job, job->attempt->stop.cause, job->attempt->stop.reason);
}

static bool retime(struct executor *executor, struct job *job)
{
    (void)executor;
    node_job_retime(job->attempt->handle, job_attempt_limit_s(job));
    return true;
}

static void warn_of_idleness(struct executor *executor, struct job *job, int64_t left_s)
{
    (void)executor;
    monitor_warn_of_idleness(job->attempt->handle, left_s);
}

static bool notify(struct executor *executor, struct job_launch *launch)
{
    notices_add(node_of(executor), launch);
    return true;
}

static bool send_signal(struct executor *executor, struct job *job, struct job_signal signal)
{
    (void)executor;
    return monitor_signal(job->attempt->handle, signal);
}

static void refresh(struct executor *executor)
{
    monitor_poll_all(node_of(executor));
    monitor_follow_all(node_of(executor));
}

/* /proc is read only for a client that is already in doubt, since there may be thousands. */
static enum client_state client_state(struct executor *executor, struct submission *submission)
{
    (void)executor;
    if (!submission->connection.rpc && !process_alive(submission->client))
        return CLIENT_GONE;
    return submission->suspended && process_stopped(submission->client) ? CLIENT_SUSPENDED
                                                                        : CLIENT_LISTENING;
}

static bool user_name(struct executor *executor, uid_t uid, struct label *name)
{
    return user_db_name(node_of(executor)->user_db, uid, name);
}

static const struct node *inventory(struct executor *executor, const char *host)
{
    (void)host;
    return node_of(executor)->inventory;
}

static char *log_path(struct executor *executor, struct job_id id, const char *host)
{
    (void)host;
    return node_log_path(node_of(executor), id);
}

static void remove_log(struct executor *executor, struct job_id id)
{
    AUTO_FREE char *path = node_log_path(node_of(executor), id);
    unlink(path);
}

/* An attempt on one host never waits for others, so there is no `proceed`. */
const struct executor_ops local_executor_ops = {
    .fill_pool = fill_pool,
    .request_pass = request_pass,
    .restrict_request = restrict_request,
    .validate = validate,
    .start = start,
    .abandon = abandon,
    .resume = resume,
    .stop = stop,
    .signal = send_signal,
    .retime = retime,
    .warn_of_idleness = warn_of_idleness,
    .notify = notify,
    .refresh = refresh,
    .client_state = client_state,
    .user_name = user_name,
    .inventory = inventory,
    .log_path = log_path,
    .remove_log = remove_log,
};
