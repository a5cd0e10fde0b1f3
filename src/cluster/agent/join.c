#include "cluster/agent/join.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "cluster/agent/cluster_job.h"
#include "cluster/agent/forward.h"
#include "cluster/agent/identity.h"
#include "cluster/proto/membership.h"
#include "cluster/proto/message.h"

#define WELCOME_WAIT_MS 30000

static int check_caller(const struct rpc *rpc, struct error *err)
{
    if (rpc->caller.uid == 0 || rpc->caller.uid == geteuid())
        return 0;
    return error_set(err, ERROR_DENIED, "only root may change which cluster this host is in");
}

static int check_idle(const struct agent *a, struct error *err)
{
    int64_t count = (int64_t)(a->node->manager->submissions.count + cluster_jobs_count(a));
    if (!count)
        return 0;
    return error_set(err, ERROR_BUSY,
                     "%s has %" PRId64 " job%s that ha%s not ended; wait, or cancel",
                     a->node->instance->host.name, count, plural(count), count == 1 ? "s" : "ve");
}

static int check_may_join(const struct agent *a, const char *cluster_id, struct error *err)
{
    const struct instance *instance = a->node->instance;
    if (a->cluster_id && !string_equal(a->cluster_id, cluster_id))
        return error_set(err, ERROR_REFUSED,
                         "%s is in another cluster; 'gpulot cluster leave' comes first",
                         instance->host.name);
    if (*instance->allocation)
        return error_set(err, ERROR_REFUSED, "this gpulotd belongs to %s, and ends with it",
                         instance->allocation);
    if (store_last_number(a->node->store) >= CLUSTER_FIRST_NUMBER)
        return error_set(err, ERROR_REFUSED,
                         "this host's own jobs have reached the numbers that a cluster uses; stop "
                         "gpulotd, and move %s aside",
                         instance->state_folder);
    if (!a->cluster_id && a->node->manager->queue->timeline.by_id.count)
        return error_set(err, ERROR_REFUSED,
                         "%s has reservations of its own, which the cluster would not keep; "
                         "'gpulot unreserve' comes first",
                         instance->host.name);
    return a->cluster_id ? 0 : check_idle(a, err);
}

static int adopt(struct agent *a, const json_t *membership, struct error *err)
{
    if ((!membership && identity_forget_cards(a, err) < 0) ||
        membership_write(a->node->instance, membership, err) < 0)
        return -1;
    return agent_set_cluster(a, json_get_string(membership, "cluster", NULL), err);
}

/* The membership to go back to is kept in the request, and the count of failures in the cursor. */
static int begin_joining(struct agent *a, struct rpc *rpc, struct error *err)
{
    json_t *body = rpc->request.body;
    const json_t *membership = json_object_get(body, "credential");
    if (check_caller(rpc, err) < 0 ||
        check_may_join(a, json_get_string(membership, "cluster", ""), err) < 0)
        return -1;
    json_object_del(body, "former");
    if (a->cluster_id)
        json_object_set_new(body, "former", membership_read(a->node->instance, err));
    rpc->began_ms = clock_steady_ms();
    rpc->cursor = (size_t)a->proxy_failures;
    a->joining = true;
    return adopt(a, membership, err);
}

int handle_join(struct agent *a, struct rpc *rpc, struct error *err)
{
    if (!rpc->began_ms && begin_joining(a, rpc, err) < 0)
        return -1;
    if (a->welcomed)
        return json_object_set_new(rpc->reply.body, "gpus",
                                   json_integer((json_int_t)a->node->inventory->gpu_count));
    if ((size_t)a->proxy_failures == rpc->cursor &&
        clock_steady_ms() - rpc->began_ms < WELCOME_WAIT_MS)
        return RPC_AGAIN;
    error_set(err, ERROR_SYSTEM, "%s", a->epoch ? "the cluster does not answer" : a->outage);
    a->joining = false;
    IGNORE(adopt(a, json_object_get(rpc->request.body, "former"), NULL));
    return -1;
}

int handle_leave(struct agent *a, struct rpc *rpc, struct error *err)
{
    if (check_caller(rpc, err) < 0 || (!rpc_is_forwarded(rpc) && check_idle(a, err) < 0))
        return -1;
    /* The statuses stay: if the host joins again, they keep their jobs from running twice. */
    if (rpc_flag(rpc, "force"))
        return adopt(a, NULL, err);
    int told = forward_to(a, rpc, TO_CONTROLLER, err);
    if (told != 0)
        return told;
    cluster_jobs_forget_all(a);
    return adopt(a, NULL, err);
}
