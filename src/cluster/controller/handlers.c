#include "cluster/controller/handlers.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/controller/attempts.h"
#include "cluster/controller/hosts.h"
#include "cluster/controller/orphans.h"
#include "cluster/controller/uid_map.h"
#include "cluster/controller/views.h"
#include "cluster/db/msg_queue.h"
#include "cluster/db/presence.h"
#include "cluster/proto/node_report.h"
#include "health/fault_log.h"
#include "manager/attempts.h"
#include "manager/handlers.h"
#include "manager/jobs.h"
#include "manager/snapshot.h"
#include "place/explain.h"
#include "store/loss.h"

static struct cluster_host *known_host(const struct controller *c, const char *name,
                                       struct error *err)
{
    struct cluster_host *host = hosts_find(c, name);
    if (!host)
        error_set(err, ERROR_NOT_FOUND, "the cluster has no host named '%.80s'", name);
    return host;
}

/* The caller's agent asks that host next, with this whole reply as the referral. */
static int refer_to(const struct controller *c, struct rpc *rpc, const char *name,
                    struct error *err)
{
    const struct cluster_host *host = known_host(c, name, err);
    if (!host)
        return -1;
    if (host_unreachable(host))
        return error_set(err, ERROR_BUSY, "%s is silent: %s", name, host_unreachable(host));
    return json_object_set_new(rpc->reply.body, "forward", json_string(name));
}

static int read_log(struct controller *c, struct rpc *rpc, struct error *err)
{
    if (handle_log(c->manager, rpc, err) < 0)
        return -1;
    const char *host = json_get_string(rpc->reply.body, "host", NULL);
    return host ? refer_to(c, rpc, host, err) : 0;
}

static json_t *cluster_to_json(const struct controller *c, const struct holders *holders)
{
    int64_t up = 0, gpus = 0, held = 0, jobs = 0;
    for (size_t i = 0; i < c->host_count; i++) {
        up += !host_unreachable(c->hosts[i]);
        gpus += (int64_t)c->hosts[i]->node->gpu_count;
        held += holders_count_cards(holders, c->hosts[i]->node, &jobs);
    }
    return json_pack("{ss sI sI sI sI sI}", "scheduler", c->instance->host.name, "epoch",
                     (json_int_t)c->epoch, "hosts", (json_int_t)c->host_count, "hosts_heard",
                     (json_int_t)up, "gpus", (json_int_t)gpus, "gpus_held", (json_int_t)held);
}

static int status(struct controller *c, struct rpc *rpc, struct error *err)
{
    AUTO_HOLDERS struct holders holders = {0};
    attempts_list_holders(c->manager, &holders);
    json_t *cluster = cluster_to_json(c, &holders);
    json_object_set_new(rpc->reply.body, "cluster", cluster);
    struct store_loss loss;
    if (store_loss_read(c->store, &loss, err) < 0)
        return -1;
    if (store_loss_is_recent(&loss, clock_wall_ms()))
        json_object_set_new(cluster, "loss", json_from_bytes(loss.text));
    orphans_tell(c, rpc);
    return handle_status(c->manager, rpc, err);
}

static int list_nodes(struct controller *c, struct rpc *rpc, struct error *err)
{
    (void)err;
    AUTO_HOLDERS struct holders holders = {0};
    attempts_list_holders(c->manager, &holders);
    json_t *nodes = json_array();
    for (size_t i = 0; i < c->host_count; i++) {
        const struct cluster_host *host = c->hosts[i];
        struct node_report report = host_report_as_shown(host);
        json_array_append_new(
            nodes, node_report_summary(&report, host->node, host_unreachable(host), &holders));
    }
    return json_object_update_new(
        rpc->reply.body,
        json_pack("{so so}", "cluster", cluster_to_json(c, &holders), "nodes", nodes));
}

/* The host that a target names or has as a card's UUID, or else the caller's. */
static struct cluster_host *host_of_target(const struct controller *c, const struct rpc *rpc,
                                           const char *word, struct error *err)
{
    AUTO_FREE char *name = xstrndup(word, strcspn(word, ":"));
    if (strchr(word, ':') || hosts_find(c, name))
        return known_host(c, name, err);
    struct cluster_host *own = known_host(c, rpc->caller.host, err);
    if (!own || node_find(own->node, word, NULL))
        return own;
    for (size_t i = 0; i < c->host_count; i++) {
        if (node_find(c->hosts[i]->node, word, NULL))
            return c->hosts[i];
    }
    bool may_be_card = !word[strspn(word, "0123456789")];
    for (size_t i = 0; i < own->node->gpu_count; i++)
        may_be_card = may_be_card || strcasestr(own->node->gpus[i].uuid, word);
    if (may_be_card)
        return own;
    error_set(err, ERROR_NOT_FOUND, "'%.100s' names no host of the cluster, and no card of %s",
              word, own->name);
    return NULL;
}

/* Puts the targets into the reply as their one host knows them. Sets *whole if that host is itself
 * a target. */
static struct cluster_host *read_targets(const struct controller *c, struct rpc *rpc, bool *whole,
                                         struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    json_to_strings(json_object_get(rpc->request.body, "targets"), &words);
    if (!words.count)
        strings_add(&words, rpc->caller.host);
    json_t *targets = json_array();
    json_object_set_new(rpc->reply.body, "targets", targets);

    struct cluster_host *host = NULL;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *colon = strchr(word, ':');
        struct cluster_host *its = host_of_target(c, rpc, word, err);
        if (its && host && its != host)
            error_set(err, ERROR_INVALID, "name one host at a time, or cards of one as HOST:CARD");
        if (!its || (host && its != host))
            return NULL;
        host = its;
        *whole = *whole || string_equal(word, host->name);
        json_array_append_new(targets, json_from_bytes(colon ? colon + 1 : word));
    }
    return host;
}

/* A host keeps its own drains. One that is unreachable cannot, so its drain is kept here. */
static int drain_or_resume(struct controller *c, struct rpc *rpc, struct error *err)
{
    bool drains = rpc_op_is(rpc, "drain"), whole = false;
    if (!rpc->caller.is_admin)
        return error_set(err, ERROR_DENIED, "only an administrator may %s a card or a node",
                         rpc_op(rpc));
    struct cluster_host *host = read_targets(c, rpc, &whole, err);
    if (!host)
        return -1;
    bool alone = json_array_size(json_object_get(rpc->reply.body, "targets")) == 1;
    bool kept_here = whole && alone && host_unreachable(host) && (drains || !host->report->drain);
    if (kept_here && rpc_flag(rpc, "release"))
        return error_set(err, ERROR_BUSY,
                         "%s cannot be reached, so it cannot be told to release its driver",
                         host->name);
    if (!kept_here && refer_to(c, rpc, host->name, err) < 0)
        return -1;
    if (!drains)
        return whole ? hosts_set_pending_drain(c, host, NULL, err) : 0;
    if (!kept_here)
        return 0;
    AUTO_FREE char *given = json_get_bytes(rpc->request.body, "reason");
    AUTO_FREE char *reason = drain_reason(given, uid_map_name(c, rpc->caller.uid).text, err);
    return reason ? hosts_set_pending_drain(c, host, reason, err) : -1;
}

static int remove_host(struct controller *c, struct rpc *rpc, struct cluster_host *host,
                       struct error *err)
{
    if (hosts_remove(c, host, err) < 0)
        return -1;
    const struct queue *queue = c->manager->queue;
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, c->manager, NO_JOB, POOL_BARE);
    AUTO_FREE void **classes = map_values(&queue->classes);
    int64_t stranded = 0;
    for (size_t i = 0; i < queue->classes.count; i++) {
        const struct job_class *job_class = classes[i];
        const struct queue_entry *first = heap_first(&job_class->entries);
        if (first && !place_could_ever(snapshot.pass.pool, first->request, NULL))
            stranded += (int64_t)job_class->entries.count;
    }
    if (stranded)
        rpc_notice(rpc, "%lld waiting job%s can run on no host that is left, and will wait for one",
                   (long long)stranded, plural(stranded));
    return 0;
}

static int leave(struct controller *c, struct rpc *rpc, struct error *err)
{
    struct cluster_host *host = hosts_find(c, rpc->caller.host);
    if (host && attempts_count_on(c, host->name))
        return error_set(err, ERROR_BUSY, "%s has just been given a job; drain it first",
                         host->name);
    return host ? remove_host(c, rpc, host, err) : 0;
}

static int gone(struct controller *c, struct rpc *rpc, struct error *err)
{
    if (!rpc->caller.is_admin)
        return error_set(err, ERROR_DENIED, "only an administrator may say that a host is gone");
    const char *name = json_get_string(rpc->request.body, "host", "");
    if (hosts_check_liveness(c, err) < 0)
        return -1;
    struct cluster_host *host = known_host(c, name, err);
    if (!host) {
        /* A join that failed half way leaves only its claim to the name. */
        IGNORE(presence_remove(c->store, name, NULL));
        return -1;
    }
    if (host->has_heartbeat)
        return error_set(err, ERROR_REFUSED,
                         "%s was heard from in the last %d seconds; 'gpulot cluster leave' there "
                         "takes it out",
                         name, UNREACHABLE_AFTER_S);

    json_object_set_new(rpc->reply.body, "jobs",
                        json_integer((json_int_t)attempts_count_on(c, name)));
    AUTO_FREE char *reason =
        xasprintf("%s said that %s is gone", uid_map_name(c, rpc->caller.uid).text, name);
    attempts_lose_host(c, name, reason);
    return msg_queue_discard(c->store, name, err) < 0 ? -1 : remove_host(c, rpc, host, err);
}

static int cancel(struct controller *c, struct rpc *rpc, struct error *err)
{
    struct job_id id;
    int orphans = orphans_cancel(c, rpc, err);
    if (orphans < 0 || (orphans && rpc_job_id(rpc, &id, err) == 0 && !id_is_live(c->manager, id)))
        return MIN(orphans, 0);
    return manager_handle(c->manager, rpc, err);
}

int controller_handle(struct controller *c, struct rpc *rpc, struct error *err)
{
    static const struct {
        const char *op;
        int (*handle)(struct controller *c, struct rpc *rpc, struct error *err);
    } handlers[] = {
        {"cancel", cancel},     {"drain", drain_or_resume},  {"gone", gone},
        {"leave", leave},       {"nodes", list_nodes},       {"overview", views_handle},
        {"read_log", read_log}, {"resume", drain_or_resume}, {"spans", views_handle},
        {"status", status},
    };
    for (size_t i = 0; i < ARRAY_LEN(handlers); i++) {
        if (rpc_op_is(rpc, handlers[i].op))
            return handlers[i].handle(c, rpc, err);
    }
    return manager_handle(c->manager, rpc, err);
}
