#include "cluster/agent/agent.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "cluster/agent/accept.h"
#include "cluster/agent/cluster_job.h"
#include "cluster/agent/forward.h"
#include "cluster/agent/identity.h"
#include "cluster/agent/logs.h"
#include "cluster/agent/proxy_client.h"
#include "cluster/agent/report.h"
#include "cluster/agent/samples.h"
#include "cluster/proto/membership.h"
#include "cluster/proto/node_report.h"
#include "health/fault_log.h"
#include "node/health.h"
#include "node/notices.h"
#include "node/scan.h"
#include "rpc/server.h"
#include "worker/worker.h"

/* The controller learns of foreign processes only from us, so we scan even with no job. */
#define SCAN_EVERY_MS 2000
#define READER_TIMEOUT_MS 1000

struct inbox_entry {
    struct cluster_msg msg;
    int64_t after_scan;
    STAILQ_ENTRY(inbox_entry) link;
};

static void drop_first_message(struct agent *a)
{
    AUTO_FREE struct inbox_entry *first = STAILQ_FIRST(&a->inbox);
    STAILQ_REMOVE_HEAD(&a->inbox, link);
    cluster_msg_clear(&first->msg);
}

static void disconnect(struct agent *a, const char *reason)
{
    while (!STAILQ_EMPTY(&a->inbox))
        drop_first_message(a);
    if (a->epoch || !a->outage_since_ms)
        a->outage_since_ms = clock_steady_ms();
    a->epoch = 0;
    a->welcomed = false;
    backlog_free(TAKE(a->backlog));
    STRING_COPY(a->outage, reason);
}

static void on_message(const struct text *bytes, void *context)
{
    struct agent *a = context;
    struct inbox_entry *entry = xcalloc(1, sizeof *entry);
    cluster_msg_decode(bytes, &entry->msg);
    entry->after_scan = entry->msg.kind == MSG_LAUNCH ? node_want_scan(a->node) : 1;
    STAILQ_INSERT_TAIL(&a->inbox, entry, link);
}

static int prepare_proxy(struct strings *operands, void *context, struct error *err)
{
    return identity_present(context, operands, err);
}

static void on_proxy_failure(const char *reason, bool is_clone, void *context)
{
    struct agent *a = context;
    if (is_clone)
        identity_renounce(a);
    if (a->epoch || !string_equal(a->outage, reason))
        log_notice("the cluster cannot be reached: %s", reason);
    disconnect(a, reason);
    a->proxy_failures++;
    rpc_server_wake(a->node->server);
}

static int make_log_folder(const struct instance *instance, const char *folder, struct error *err)
{
    mode_t umask_before = umask(022);
    int made = folder_make(folder, instance->system ? 0711 : 0700, err);
    umask(umask_before);
    return made;
}

int agent_set_cluster(struct agent *a, const char *cluster_id, struct error *err)
{
    const struct instance *instance = a->node->instance;
    AUTO_FREE char *folder =
        cluster_id ? xasprintf("%s/logs/%s", instance->state_folder, cluster_id) : NULL;
    int made = folder ? make_log_folder(instance, folder, err) : 0;
    struct ledger ledger = {0};
    if (made < 0 || (cluster_id && ledger_open(&ledger, a->node->store, cluster_id, err) < 0))
        return -1;
    a->ledger = ledger;
    proxy_client_free(TAKE(a->proxy));
    a->outage_since_ms = 0;
    disconnect(a, "there has been no word from it yet");
    free(a->cluster_id);
    free(a->log_folder);
    a->cluster_id = xstrdup(cluster_id);
    a->node->cluster_log_folder = a->log_folder = TAKE(folder);
    if (cluster_id)
        a->proxy = proxy_client_new((struct proxy_setup){
            a->setup.events, instance->system, prepare_proxy, on_message, on_proxy_failure, a});
    rpc_server_wake(a->node->server);
    return 0;
}

static int recover(struct agent *a, struct error *err)
{
    AUTO_JSON json_t *membership = membership_read(a->node->instance, err);
    if (membership ? agent_set_cluster(a, json_get_string(membership, "cluster", ""), err) < 0
                   : err->kind != ERROR_NOT_FOUND)
        return -1;
    if (!membership && identity_note_lost_membership(a, err) < 0)
        return -1;
    return cluster_jobs_recover(a, err);
}

struct agent *agent_open(struct local_node *node, struct agent_setup setup, struct error *err)
{
    struct agent *a = xcalloc(1, sizeof *a);
    *a = (struct agent){node, setup, .readers = worker_pool_new(setup.events, READER_TIMEOUT_MS)};
    STAILQ_INIT(&a->inbox);
    TAILQ_INIT(&a->questions);
    char name[RANDOM_NAME_SIZE];
    random_name(name);
    a->rpc_id_base = bytes_hash(name, strlen(name));
    if (recover(a, err) == 0)
        return a;
    agent_close(a);
    return NULL;
}

void agent_close(struct agent *a)
{
    if (!a)
        return;
    proxy_client_free(a->proxy);
    disconnect(a, "");
    cluster_jobs_free(a);
    worker_pool_free(a->readers);
    map_clear(&a->forwarded, NULL);
    node_report_free(a->reported);
    json_decref(a->watch.sample);
    a->node->cluster_log_folder = NULL;
    free(a->cluster_id);
    free(a->log_folder);
    free(a->address);
    free(a);
}

void agent_send(struct agent *a, const char *host, struct cluster_msg msg)
{
    if (!a->epoch)
        return;
    msg.from = a->node->instance->host.name;
    msg.epoch = a->epoch;
    msg.session_id = a->session_id;
    proxy_client_send(a->proxy, host, &msg);
}

/* With `history_after`, it adds the ends that were acknowledged after that stamp. */
static void say_hello(struct agent *a, int64_t history_after)
{
    struct cluster_msg hello = {MSG_HELLO, .report = report_renew(a), .stamp = a->ledger.seen,
                                .history.after = history_after};
    if (history_after)
        hello.history.complete =
            ledger_read(&a->ledger, history_after, &hello.statuses, &hello.status_count);
    size_t owned = hello.status_count;
    cluster_jobs_add_statuses(a, &hello.statuses, &hello.status_count);
    agent_send(a, TO_CONTROLLER, hello);
    while (owned)
        node_status_clear(&hello.statuses[--owned]);
    free(hello.statuses);
    forward_all_again(a);
    a->hello_due = false;
}

static void on_connected(struct agent *a, const struct cluster_msg *msg)
{
    a->epoch = msg->epoch;
    a->session_id = msg->session_id;
    a->welcomed = false;
    backlog_free(TAKE(a->backlog));
    free(a->address);
    a->address = xstrdup(msg->address);
    log_notice("linked to the cluster, which %s schedules", msg->leader);
    identity_confirm(a);
    say_hello(a, 0);
}

/* If this fails, the controller goes on keeping the drain itself. */
static void take_drain(struct agent *a, const char *reason)
{
    AUTO_FAULT_LOG struct fault_log changed;
    fault_log_copy(&changed, &a->node->health->faults);
    fault_log_drain(&changed, NULL, reason ? reason : "no reason given");
    IGNORE(node_health_adopt(a->node, &changed, NULL));
    report_if_changed(a, false);
}

static void read_message(struct agent *a, struct cluster_msg *msg)
{
    struct rpc_server *server = a->node->server;
    /* A database that is restored from a dump has the messages of that time in it. */
    if (msg->stamp.time_ms && msg->stamp.time_ms < a->ledger.seen.time_ms)
        return;
    ledger_note_stamp(&a->ledger, msg->stamp);
    switch (msg->kind) {
    case MSG_GET_HISTORY:
        say_hello(a, msg->history.after);
        break;
    case MSG_CONNECTED:
        on_connected(a, msg);
        break;
    case MSG_WELCOME:
        a->welcomed = true;
        break;
    case MSG_BACKLOG:
        SWAP(a->backlog, msg->backlog);
        break;
    case MSG_WATCH:
        samples_take_watch(a);
        break;
    case MSG_DRAIN:
        take_drain(a, msg->reason);
        break;
    case MSG_RPC:
        rpc_server_take_remote(server, &msg->caller, &msg->forwarding, &msg->payload);
        break;
    case MSG_HANGUP:
        rpc_server_hang_up_remote(server, msg->rpc_id);
        break;
    case MSG_REPLY:
        forward_take_reply(a, msg);
        break;
    case MSG_NOTIFY:
        if (!msg->launch->damage.kind)
            notices_add(a->node, &msg->launch->job);
        break;
    case MSG_LAUNCH:
        accept_launch(a, msg);
        break;
    default:
        cluster_jobs_take_message(a, msg);
    }
    rpc_server_wake(server);
}

void agent_read_messages(struct agent *a)
{
    for (struct inbox_entry *first; (first = STAILQ_FIRST(&a->inbox));) {
        if (first->after_scan > a->node->scans_done)
            return;
        read_message(a, &first->msg);
        drop_first_message(a);
    }
    if (a->hello_due && a->epoch)
        say_hello(a, 0);
}

void agent_flush(struct agent *a)
{
    if (a->proxy)
        proxy_client_flush(a->proxy);
}

void agent_tick(struct agent *a)
{
    forward_tick(a);
    if (!a->cluster_id)
        return;
    proxy_client_tick(a->proxy);
    cluster_jobs_deliver_signals(a);
    /* The state folder makes its own again, and so tells that nobody is removing it whole. */
    AUTO_FREE char *logs = xasprintf("%s/logs", a->node->instance->state_folder);
    if (access(a->log_folder, F_OK) < 0 && access(logs, F_OK) == 0)
        IGNORE(make_log_folder(a->node->instance, a->log_folder, NULL));
    logs_prune(a);
    if (clock_steady_ms() - a->scanned_at_ms >= SCAN_EVERY_MS) {
        a->scanned_at_ms = clock_steady_ms();
        node_want_routine_scan(a->node);
    }
    report_if_changed(a, false);
    samples_tick(a);
    rpc_server_wake(a->node->server); /* for requests that have a deadline */
}
