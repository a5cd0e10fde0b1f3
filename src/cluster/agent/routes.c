#include "cluster/agent/routes.h"

#include "base/alloc.h"
#include "cluster/agent/cluster_job.h"
#include "cluster/agent/forward.h"
#include "cluster/agent/join.h"
#include "cluster/agent/logs.h"
#include "cluster/agent/report.h"
#include "cluster/agent/task_rpc.h"
#include "cluster/proto/message.h"
#include "manager/handlers.h"
#include "node/handlers.h"
#include "node/node_job.h"
#include "node/status.h"

struct route {
    const char *op;
    int (*handle)(struct agent *a, struct rpc *rpc, struct error *err);
};

static int to_controller(struct agent *a, struct rpc *rpc, struct error *err)
{
    return forward_to(a, rpc, TO_CONTROLLER, err);
}

/* Whether the id is of this host's own history, and not the cluster's. */
static bool is_own_id(const json_t *json)
{
    struct job_id id;
    return job_id_from_json(json, &id, NULL) == 0 && id.number < CLUSTER_FIRST_NUMBER;
}

static bool names_own_job(const struct rpc *rpc)
{
    return is_own_id(json_object_get(rpc->request.body, "id"));
}

static int by_id(struct agent *a, struct rpc *rpc, struct error *err)
{
    return names_own_job(rpc) ? node_handle(a->node, rpc, err) : to_controller(a, rpc, err);
}

static int new_job(struct agent *a, struct rpc *rpc, struct error *err)
{
    const struct local_node *n = a->node;
    bool waits_here = rpc_op_is(rpc, "run") && !rpc_flag(rpc, "dry_run");
    if (!rpc_is_forwarded(rpc) && n->manager->config_problem)
        return error_set(err, ERROR_INVALID, "%s", n->manager->config_problem);
    if (names_own_job(rpc))
        return error_set(err, ERROR_REFUSED, "job %s is %s's own, and not the cluster's",
                         json_get_string(rpc->request.body, "id", ""), n->instance->host.name);
    int result = (waits_here ? forward_run : to_controller)(a, rpc, err);
    if (result == 0 && rpc_op_is(rpc, "submit"))
        node_warn_of_removed_ipc(n, rpc);
    return result;
}

/* A job inside another draws on that one's cards, and needs no cluster. */
static int run(struct agent *a, struct rpc *rpc, struct error *err)
{
    if (rpc_is_forwarded(rpc) || !node_job_of_caller(a->node, rpc))
        return new_job(a, rpc, err);
    if (store_last_number(a->node->store) + 1 >= CLUSTER_FIRST_NUMBER)
        return error_set(err, ERROR_REFUSED, "this host has no number left for a job inside a job");
    return node_handle(a->node, rpc, err);
}

/* While the cluster cannot be reached, a job that runs here can still be ended. */
static int cancel(struct agent *a, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    const struct cluster_job *job =
        rpc_job_id(rpc, &id, NULL) == 0 ? cluster_job_find(a, id) : NULL;
    if (!job || a->epoch || rpc_is_forwarded(rpc))
        return by_id(a, rpc, err);
    if (user_check_owner(a->node->manager, &rpc->caller, job->running->owner, "cancel it", id,
                         err) < 0)
        return -1;
    AUTO_FREE char *reason =
        xasprintf(CANCEL_REASON_START "%s", node_user_name(a->node, rpc->caller.uid).text);
    /* The controller may be stopping it only to queue it again, and must hear that this is final.
     */
    if (job->running->stop.cause == STOP_CANCELLED)
        job->running->stop.cause = STOP_NONE;
    node_job_stop(job->running, STOP_CANCELLED, reason);
    IGNORE(node_job_report(job->running, NULL));
    store_want_sync(a->node->store);
    return 0;
}

/* The host's own history makes the first pages, and the cluster's jobs the rest. */
static int by_page(struct agent *a, struct rpc *rpc, struct error *err)
{
    const json_t *body = rpc->request.body, *from = json_object_get(body, "from");
    if (json_object_get(body, "id"))
        return by_id(a, rpc, err);
    if (from && !is_own_id(from))
        return to_controller(a, rpc, err);
    if (node_handle(a->node, rpc, err) < 0)
        return -1;
    struct label first = job_id_label(job_id_whole(CLUSTER_FIRST_NUMBER));
    if (!json_object_get(rpc->reply.body, "next"))
        json_object_set_new(rpc->reply.body, "next", json_string(first.text));
    return 0;
}

static int await(struct agent *a, struct rpc *rpc, struct error *err)
{
    const json_t *ids = json_object_get(rpc->request.body, "ids");
    size_t own = 0;
    for (size_t i = 0; !rpc_is_forwarded(rpc) && i < json_array_size(ids); i++)
        own += is_own_id(json_array_get(ids, i));
    if (own && own < json_array_size(ids))
        return error_set(err, ERROR_INVALID,
                         "some of these are this host's own jobs; wait for those separately");
    return own ? node_handle(a->node, rpc, err) : forward_and_wait(a, rpc, err);
}

static int open_log(struct agent *a, struct rpc *rpc, struct error *err)
{
    if (names_own_job(rpc))
        return node_handle(a->node, rpc, err);
    int result = to_controller(a, rpc, err);
    const char *host = json_get_string(rpc->reply.body, "host", NULL);
    if (result != 0 || !host)
        return result;
    if (string_equal(host, a->node->instance->host.name))
        return node_attach_log(a->node, rpc, err);
    return json_object_set_new(rpc->reply.body, "remote", json_true());
}

/* The cards are this host's, and can be shown whatever has become of the cluster. */
static int status(struct agent *a, struct rpc *rpc, struct error *err)
{
    struct error problem;
    json_t *reply = rpc->reply.body;
    int result = to_controller(a, rpc, &problem);
    if (result > 0)
        return result;
    if (result < 0) {
        json_object_clear(reply);
        json_object_set_new(reply, "cluster_problem", json_from_bytes(problem.text));
        rpc_notice(rpc, "only this host's own jobs are counted: %s", problem.text);
        if (handle_status(a->node->manager, rpc, err) < 0)
            return -1;
        int64_t running = json_get_integer(reply, "running", 0) + (int64_t)cluster_jobs_count(a);
        json_object_set_new(reply, "running", json_integer(running));
    }
    status_describe_host(a->node, rpc);
    return 0;
}

static int watch(struct agent *a, struct rpc *rpc, struct error *err)
{
    int result = status_has_sample(a->node, rpc) ? status(a, rpc, err) : RPC_AGAIN;
    if (result == 0)
        status_add_meters(a->node, rpc);
    return result;
}

/* The report goes out first, so that the controller has heard of it before the caller has. */
static int drain_here(struct agent *a, struct rpc *rpc, struct error *err)
{
    json_object_set(rpc->request.body, "targets",
                    json_object_get(rpc->forwarding.referral, "targets"));
    int result = node_handle(a->node, rpc, err);
    report_if_changed(a, false);
    return result;
}

static int drain(struct agent *a, struct rpc *rpc, struct error *err)
{
    return (a->epoch || rpc_is_forwarded(rpc) ? to_controller : drain_here)(a, rpc, err);
}

static int no_cluster(struct agent *a, struct rpc *rpc, struct error *err)
{
    (void)rpc;
    return error_set(err, ERROR_REFUSED, "%s is in no cluster", a->node->instance->host.name);
}

static const struct route outside_cluster[] = {
    {"enrol", handle_join},
    {"gone", no_cluster},
    {"leave", no_cluster},
    {"nodes", handle_own_node},
    {"overview", handle_own_view},
    {"spans", handle_own_view},
    {0},
};

static const struct route in_cluster[] = {
    {"alter", new_job},
    {"ask", handle_ask},
    {"cancel", cancel},
    {"drain", drain},
    {"enrol", handle_join},
    {"environment", by_id},
    {"events", to_controller},
    {"gone", to_controller},
    {"hold", by_id},
    {"jobs", by_page},
    {"leave", handle_leave},
    {"log", open_log},
    {"nodes", to_controller},
    {"order", to_controller},
    {"overview", to_controller},
    {"read_log", to_controller},
    {"release", by_id},
    {"requeue", new_job},
    {"reservations", to_controller},
    {"reserve", to_controller},
    {"resume", drain},
    {"retry", new_job},
    {"run", run},
    {"serve", handle_serve},
    {"show", by_id},
    {"signal", by_id},
    {"spans", to_controller},
    {"status", status},
    {"submit", new_job},
    {"unreserve", to_controller},
    {"update", by_id},
    {"usage", by_page},
    {"wait", await},
    {"watch", watch},
    {"why", by_id},
    {0},
};

/* All that another host may ask. */
static const struct route from_other_hosts[] = {
    {"ask", handle_ask},
    {"drain", drain_here},
    {"read_log", handle_read_log},
    {"resume", drain_here},
    {0},
};

int agent_handle(struct agent *a, struct rpc *rpc, struct error *err)
{
    const struct route *route = rpc_is_remote(rpc)                       ? from_other_hosts
                                : a->cluster_id || rpc_is_forwarded(rpc) ? in_cluster
                                                                         : outside_cluster;
    while (route->op && !rpc_op_is(rpc, route->op))
        route++;
    if (route->op)
        return route->handle(a, rpc, err);
    return rpc_is_remote(rpc) ? rpc_unknown(rpc, err) : node_handle(a->node, rpc, err);
}
