#include "cluster/controller/executor.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "cluster/controller/attempts.h"
#include "cluster/controller/controller.h"
#include "cluster/controller/hosts.h"
#include "cluster/controller/orphans.h"
#include "cluster/controller/uid_map.h"
#include "manager/jobs.h"
#include "manager/manager.h"
#include "manager/transition.h"
#include "place/explain.h"
#include "place/pool_state.h"

/* For so long a `gpulot run` has to find us again, once its host has. */
#define RECONNECT_MS 10000

static struct controller *controller_of(struct executor *executor)
{
    return CONTAINER_OF(executor, struct controller, executor);
}

static void fill_pool(struct executor *executor, struct job_id parent, enum pool_detail detail,
                      struct filled_pool *filled)
{
    (void)parent; /* a job inside another is its host's own */
    hosts_fill_pool(controller_of(executor), detail, filled->pool);
    if (detail != POOL_BARE)
        orphans_charge(controller_of(executor), filled->pool);
}

static void request_pass(struct executor *executor)
{
    manager_want_pass(controller_of(executor)->manager, false);
}

static void apply_mask(const struct controller *c, struct rpc *rpc, struct request *request)
{
    const struct forwarding *forwarding = &rpc->forwarding;
    if (!forwarding->masked || !request_gpus(request))
        return;
    request_narrow_mask(request, &forwarding->mask);
    for (size_t i = 0; i < forwarding->mask_notices.count; i++)
        rpc_notice(rpc, "%s", forwarding->mask_notices.items[i]);
    if (!forwarding->mask_notices.count && c->host_count > 1)
        rpc_notice(rpc, "your mask of visible devices keeps this request to the cards of %s",
                   rpc->caller.host);
}

/* Once the first task is split off, nothing else would tie its model to the others'. */
static int tie_model(struct request *request, const struct node *node, struct error *err)
{
    for (size_t i = 1; i < node->gpu_count; i++) {
        if (!string_equal(node->gpus[i].name, node->gpus[0].name))
            return error_set(err, ERROR_REFUSED,
                             "%s has several models, so a run on several hosts takes --model, and "
                             "not --same-model",
                             node->name);
    }
    struct card_needs *cards = &request->groups[1].cards;
    AUTO_FREE char *test = xasprintf("name = %s", node->gpu_count ? node->gpus[0].name : "none");
    struct constraint *constraint = constraint_parse(test, err);
    if (!constraint)
        return -1;
    *ARRAY_PUSH(cards->constraints, cards->constraint_count) = constraint;
    return request_check(request, err);
}

/* A dry run may come with no pid. */
static bool is_foreground(const struct rpc *rpc, const struct job_spec *spec)
{
    return spec->client.process.pid || rpc_op_is(rpc, "run");
}

/* A foreground job begins on the host of its `gpulot run`, whoever alters it. */
static int restrict_request(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                            struct request *request, struct error *err)
{
    const struct controller *c = controller_of(executor);
    apply_mask(c, rpc, request);
    if (!is_foreground(rpc, spec))
        return 0;
    const struct cluster_host *host = hosts_find(c, spec->origin.host);
    if (!host)
        return error_set(err, ERROR_REFUSED, "%s is not in the cluster", spec->origin.host);
    if (request_begin_on(request, host->name, err) < 0)
        return error_wrap(err, "a job in the foreground");
    bool split = request->group_count > 1 && request->groups[1].continues;
    return split && request->groups[1].cards.same_model ? tie_model(request, host->node, err) : 0;
}

static int validate(struct executor *executor, struct rpc *rpc, const struct job_spec *spec,
                    const struct request *request, struct pool *pool, struct error *err)
{
    (void)executor;
    AUTO_TEXT struct text reason = {0};
    if (!place_could_ever(pool, request, &reason))
        return error_set(err, ERROR_REFUSED, "%s%s",
                         is_foreground(rpc, spec) ? "a job in the foreground starts on this host: "
                                                  : "",
                         text_get(&reason));
    if (card_needs_share(&request->groups[0].cards))
        rpc_notice(rpc, "each host has its own level for shares; 'gpulot show' names the job's");
    return 0;
}

static int start(struct executor *executor, struct job *job, struct error *err)
{
    (void)err;
    struct controller *c = controller_of(executor);
    *ARRAY_PUSH(c->unlaunched, c->unlaunched_count) = job->entry.id;
    job->attempt->record.steerable =
        !attempts_find_old_host(c, job->attempt) &&
        (!job_is_foreground(job) || job->submission->client_is_steerable);
    return 0;
}

static void abandon(struct executor *executor, struct job *job)
{
    (void)job;
    controller_of(executor)->unlaunched_count--;
}

static void proceed(struct executor *executor, struct job *job)
{
    attempts_send_start(controller_of(executor), job->attempt);
}

static void stop(struct executor *executor, struct job *job)
{
    attempts_send_stop(controller_of(executor), job->attempt);
}

static bool send_signal(struct executor *executor, struct job *job, struct job_signal signal)
{
    struct controller *c = controller_of(executor);
    if (!job->attempt->may_begin)
        return false;
    signal_log_add(&job->attempt->signals, signal);
    attempts_send_signals(c, job->attempt);
    return job_save_attempt(c->manager, job, NULL) == 0;
}

static bool retime(struct executor *executor, struct job *job)
{
    return attempts_send_time_limit(controller_of(executor), job);
}

static void warn_of_idleness(struct executor *executor, struct job *job, int64_t left_s)
{
    attempts_send_idle_warning(controller_of(executor), job->attempt, left_s);
}

/* It runs where the job was submitted. */
static bool notify(struct executor *executor, struct job_launch *launch)
{
    struct controller *c = controller_of(executor);
    const struct cluster_host *host = hosts_find(c, launch->spec.origin.host);
    if (host && host_unreachable(host))
        return false;
    if (host && host->report->steers)
        controller_send(
            c, host->name,
            (struct cluster_msg){MSG_NOTIFY, .launch = &(struct node_launch){.job = *launch}});
    else
        log_notice("job %s: its --notify is not run, since %s has left the cluster or has too old "
                   "a gpulot",
                   job_id_label(launch->id).text, launch->spec.origin.host);
    return true;
}

static void keep_alive(struct executor *executor)
{
    controller_keep_alive(controller_of(executor));
}

/* A `gpulot run` is on its job's first host, which says when it is suspended. */
static enum client_state client_state(struct executor *executor, struct submission *submission)
{
    const struct cluster_host *host =
        hosts_find(controller_of(executor), job_request(submission->jobs)->groups->hosts.items[0]);
    int64_t now_ms = clock_steady_ms();
    bool missing = !submission->connection.rpc && host && !host_unreachable(host);
    if (!missing || !submission->detached_ms)
        submission->detached_ms = missing ? now_ms : 0;
    if (!host || (missing && now_ms - submission->detached_ms > RECONNECT_MS))
        return CLIENT_GONE;
    return submission->suspended ? CLIENT_SUSPENDED : CLIENT_LISTENING;
}

static bool user_name(struct executor *executor, uid_t uid, struct label *name)
{
    *name = uid_map_name(controller_of(executor), uid);
    return true;
}

static const struct node *inventory(struct executor *executor, const char *name)
{
    const struct cluster_host *host = hosts_find(controller_of(executor), name);
    return host ? host->node : NULL;
}

static char *log_path(struct executor *executor, struct job_id id, const char *name)
{
    const struct cluster_host *host = name ? hosts_find(controller_of(executor), name) : NULL;
    const char *folder = host ? host->report->log_folder : NULL;
    return folder ? xasprintf("%s/%s.log", folder, job_id_label(id).text) : NULL;
}

/* The hosts report by themselves, say what they have when they say hello, and prune their own logs.
 * So there is no `refresh`, `resume` or `remove_log`. */
const struct executor_ops cluster_executor_ops = {
    .fill_pool = fill_pool,
    .request_pass = request_pass,
    .restrict_request = restrict_request,
    .validate = validate,
    .start = start,
    .abandon = abandon,
    .proceed = proceed,
    .stop = stop,
    .signal = send_signal,
    .retime = retime,
    .warn_of_idleness = warn_of_idleness,
    .notify = notify,
    .keep_alive = keep_alive,
    .client_state = client_state,
    .user_name = user_name,
    .inventory = inventory,
    .log_path = log_path,
};
