#include "cluster/services.h"

#include "base/alloc.h"
#include "cluster/hosts.h"
#include "cluster/mail.h"
#include "cluster/span.h"
#include "daemon/desk/accounting.h"
#include "daemon/desk/alter.h"
#include "daemon/desk/control.h"
#include "daemon/desk/overview.h"
#include "daemon/desk/report.h"
#include "daemon/desk/scene.h"
#include "daemon/desk/submit.h"
#include "daemon/desk/wait.h"
#include "daemon/host/drain.h"
#include "daemon/member/offer.h"
#include "daemon/users.h"
#include "place/explain.h"

static const char *caller_host(const struct call *call)
{
    return json_get_string(call->envelope, "from", "");
}

static struct host_entry *known_host(const struct call *call, const char *name, struct error *err)
{
    struct host_entry *host = hosts_find(head_of(call->daemon), name);
    if (!host)
        error_set(err, ERROR_NOT_FOUND, "the cluster has no host named '%.80s'", name);
    return host;
}

/* The caller's daemon asks that host next, with all that is in the reply. */
static int forward(struct call *call, const char *name, struct error *err)
{
    const struct host_entry *host = known_host(call, name, err);
    if (!host)
        return -1;
    if (host_silence(host))
        return error_set(err, ERROR_BUSY, "%s is silent: %s", name, host_silence(host));
    return json_object_set_new(call->reply.body, "forward", json_string(name));
}

static int op_forward_log(struct call *call, struct error *err)
{
    if (op_log(call, err) < 0)
        return -1;
    const char *host = json_get_string(call->reply.body, "host", NULL);
    return host ? forward(call, host, err) : 0;
}

static json_t *cluster_to_json(const struct head *head)
{
    int64_t up = 0, gpus = 0, held = 0;
    for (size_t i = 0; i < head->host_count; i++) {
        int64_t jobs = 0;
        up += !host_silence(head->hosts[i]);
        gpus += (int64_t)head->hosts[i]->node->gpu_count;
        held += cards_held(head->daemon.queue, head->hosts[i]->node, &jobs);
    }
    return json_pack("{ss sI sI sI sI sI}", "scheduler", head->daemon.instance.host.name, "epoch",
                     (json_int_t)head->epoch, "hosts", (json_int_t)head->host_count, "hosts_heard",
                     (json_int_t)up, "gpus", (json_int_t)gpus, "gpus_held", (json_int_t)held);
}

static int op_status_of_all(struct call *call, struct error *err)
{
    json_object_set_new(call->reply.body, "cluster", cluster_to_json(head_of(call->daemon)));
    return op_overview(call, err);
}

static int op_nodes(struct call *call, struct error *err)
{
    (void)err;
    const struct head *head = head_of(call->daemon);
    json_t *nodes = json_array();
    for (size_t i = 0; i < head->host_count; i++) {
        const struct host_entry *host = head->hosts[i];
        AUTO_JSON json_t *offer = json_copy(host->offer);
        if (host->kept_drain)
            json_object_set_new(offer, "drain", json_from_bytes(host->kept_drain));
        json_array_append_new(
            nodes, offer_summary(offer, host_silence(host), head->daemon.queue, host->node));
    }
    return json_object_update_new(
        call->reply.body, json_pack("{so so}", "cluster", cluster_to_json(head), "nodes", nodes));
}

/* The host that a target names or has as a card's UUID, or else the caller's. */
static struct host_entry *host_of_target(const struct call *call, const char *word,
                                         struct error *err)
{
    const struct head *head = head_of(call->daemon);
    AUTO_FREE char *name = xstrndup(word, strcspn(word, ":"));
    if (strchr(word, ':') || hosts_find(head, name))
        return known_host(call, name, err);
    struct host_entry *own = known_host(call, caller_host(call), err);
    for (size_t i = 0; own && !node_find(own->node, word, NULL) && i < head->host_count; i++) {
        if (node_find(head->hosts[i]->node, word, NULL))
            return head->hosts[i];
    }
    bool may_be_card = !word[strspn(word, "0123456789")];
    for (size_t i = 0; own && i < own->node->gpu_count; i++)
        may_be_card = may_be_card || strcasestr(own->node->gpus[i].uuid, word);
    if (!own || may_be_card || node_find(own->node, word, NULL))
        return own;
    error_set(err, ERROR_NOT_FOUND, "'%.100s' names no host of the cluster, and no card of %s",
              word, own->name);
    return NULL;
}

/* Puts the targets into the reply as their one host knows them. Sets *whole if it is one of them.
 */
static struct host_entry *read_targets(struct call *call, bool *whole, struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    json_to_strings(json_object_get(call->request.body, "targets"), &words);
    if (!words.count)
        strings_add(&words, caller_host(call));
    json_t *targets = json_array();
    json_object_set_new(call->reply.body, "targets", targets);
    struct host_entry *host = NULL;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *colon = strchr(word, ':');
        struct host_entry *its = host_of_target(call, word, err);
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

/* A host keeps its own drains. One that is silent cannot, so its drain is kept here. */
static int op_change_service(struct call *call, struct error *err)
{
    bool drains = string_equal(json_get_string(call->request.body, "op", ""), "drain");
    bool whole = false;
    if (!call_is_admin(call))
        return error_set(err, ERROR_DENIED, "only an administrator may %s a card or a node",
                         drains ? "drain" : "resume");
    struct host_entry *host = read_targets(call, &whole, err);
    if (!host)
        return -1;
    bool alone = json_array_size(json_object_get(call->reply.body, "targets")) == 1;
    bool kept_here = whole && alone && host_silence(host) &&
                     (drains || !json_is_string(json_object_get(host->offer, "drain")));
    if (!kept_here && forward(call, host->name, err) < 0)
        return -1;
    AUTO_FREE char *reason = NULL;
    if (drains && kept_here && !(reason = drain_reason(call, err)))
        return -1;
    return whole && (kept_here || !drains)
               ? hosts_keep_drain(head_of(call->daemon), host, reason, err)
               : 0;
}

static int remove_host(struct call *call, struct host_entry *host, struct error *err)
{
    struct daemon *d = call->daemon;
    if (hosts_remove(head_of(d), host, err) < 0)
        return -1;
    AUTO_SCENE struct scene scene = {0};
    scene_open_bare(&scene, d, NULL);
    AUTO_FREE void **lanes = map_values(&d->queue->classes);
    int64_t stranded = 0;
    for (size_t i = 0; i < d->queue->classes.count; i++) {
        const struct job_class *lane = lanes[i];
        const struct queue_entry *first = heap_first(&lane->entries);
        if (first && !place_could_ever(scene.turn.pool, first->request, NULL))
            stranded += (int64_t)lane->entries.count;
    }
    if (stranded)
        call_notice(call,
                    "%lld waiting job%s can run on no host that is left, and will wait for one",
                    (long long)stranded, plural(stranded));
    return 0;
}

static int op_leave_cluster(struct call *call, struct error *err)
{
    struct head *head = head_of(call->daemon);
    struct host_entry *host = hosts_find(head, caller_host(call));
    if (host && spans_count_on(head, host->name))
        return error_set(err, ERROR_BUSY, "%s has just been given a job; drain it first",
                         host->name);
    return host ? remove_host(call, host, err) : 0;
}

static int op_gone(struct call *call, struct error *err)
{
    struct head *head = head_of(call->daemon);
    if (!call_is_admin(call))
        return error_set(err, ERROR_DENIED, "only an administrator may say that a host is gone");
    const char *name = json_get_string(call->request.body, "host", "");
    if (hosts_take_census(head, err) < 0)
        return -1;
    struct host_entry *host = known_host(call, name, err);
    if (!host) {
        /* A join that failed half way leaves only its claim to the name. */
        IGNORE(presence_remove(head->daemon.store, name, &head->failure));
        return -1;
    }
    if (host->beating)
        return error_set(err, ERROR_REFUSED,
                         "%s was heard from in the last %d seconds; 'gpulot cluster leave' there "
                         "takes it out",
                         name, SILENT_AFTER_S);
    json_object_set_new(call->reply.body, "jobs",
                        json_integer((json_int_t)spans_count_on(head, name)));
    AUTO_FREE char *reason = xasprintf("%s said that %s is gone",
                                       user_get(call->daemon, call->peer.uid)->name.text, name);
    spans_lose_host(head, name, reason);
    return mail_discard(head->daemon.store, name, err) < 0 ? -1 : remove_host(call, host, err);
}

const struct operation head_operations[] = {
    {"alter", op_alter, READING_NONE},
    {"cancel", op_cancel, READING_NONE},
    {"drain", op_change_service, READING_NONE},
    {"environment", op_environment, READING_NONE},
    {"gone", op_gone, READING_NONE},
    {"hold", op_hold, READING_NONE},
    {"jobs", op_jobs, READING_NONE},
    {"leave", op_leave_cluster, READING_NONE},
    {"log", op_log, READING_NONE},
    {"nodes", op_nodes, READING_NONE},
    {"read_log", op_forward_log, READING_NONE},
    {"release", op_release, READING_NONE},
    {"resume", op_change_service, READING_NONE},
    {"retry", op_retry, READING_NONE},
    {"run", op_run, READING_NONE},
    {"show", op_show, READING_NONE},
    {"signal", op_signal, READING_NONE},
    {"status", op_status_of_all, READING_NONE},
    {"submit", op_submit, READING_NONE},
    {"usage", op_usage, READING_NONE},
    {"wait", op_wait, READING_NONE},
    {"watch", op_long_overview, READING_NONE},
    {"why", op_why, READING_NONE},
    {0},
};
