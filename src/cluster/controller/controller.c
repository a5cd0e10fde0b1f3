#include "cluster/controller/controller.h"

#include <event2/event.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "cluster/controller/attempts.h"
#include "cluster/controller/executor.h"
#include "cluster/controller/handlers.h"
#include "cluster/controller/hosts.h"
#include "cluster/controller/orphans.h"
#include "cluster/controller/rollback.h"
#include "cluster/controller/settings.h"
#include "cluster/controller/uid_map.h"
#include "cluster/controller/views.h"
#include "cluster/db/msg_queue.h"
#include "cluster/db/presence.h"
#include "hook/hook.h"
#include "manager/backlog.h"
#include "manager/foreground.h"
#include "postgres/postgres.h"
#include "postgres/schema.h"
#include "rpc/server.h"

/* The server drops a controller that stops talking, which frees the lock. The liveness check keeps
 * ours talking. */
#define IDLE_TIMEOUTS \
    "SET idle_session_timeout = '3s'; SET idle_in_transaction_session_timeout = '3s'"
#define LIVENESS_CHECK_MS 1400
#define KEEP_ALIVE_MS 1000

void controller_send(struct controller *c, const char *host, struct cluster_msg msg)
{
    /* A host must go on showing what it had seen before, until its hello has been taken. */
    const struct cluster_host *known = hosts_find(c, host);
    if (known && known->greeted)
        msg.stamp = rollback_stamp(c, store_wants_sync(c->store) || msg.kind == MSG_LAUNCH ||
                                          msg.kind == MSG_ACK);
    AUTO_TEXT struct text bytes = {0};
    cluster_msg_encode(&msg, &bytes);
    IGNORE(msg_queue_send(c->store, host, &bytes, NULL));
}

void controller_keep_alive(struct controller *c)
{
    if (clock_steady_ms() - c->kept_alive_ms < KEEP_ALIVE_MS)
        return;
    IGNORE(postgres_check_fence(c->store, NULL));
    c->kept_alive_ms = clock_steady_ms();
}

static int handle(void *context, struct rpc *rpc, struct error *err)
{
    return controller_handle(context, rpc, err);
}

static void reply_remote(void *context, const struct rpc *rpc, const struct message *message)
{
    controller_send(
        context, rpc->caller.host,
        (struct cluster_msg){MSG_REPLY, .rpc_id = rpc->forwarding.id, .payload = *message});
}

static void take_rpc(struct controller *c, struct cluster_msg *msg)
{
    struct error err;
    if (uid_map_check(c, &msg->caller, json_get_string(msg->payload.body, "op", ""), &err) == 0) {
        rpc_server_take_remote(c->server, &msg->caller, &msg->forwarding, &msg->payload);
        return;
    }
    AUTO_JSON json_t *failure = error_to_json(&err);
    controller_send(
        c, msg->from,
        (struct cluster_msg){MSG_REPLY, .rpc_id = msg->rpc_id, .payload.body = failure});
}

static void take_suspension(struct controller *c, const struct cluster_msg *msg)
{
    const struct rpc *rpc = rpc_server_find_remote(c->server, msg->rpc_id);
    if (rpc && foreground_of(rpc))
        foreground_set_suspended(foreground_of(rpc), msg->suspended);
}

static void take_hello(struct controller *c, struct cluster_msg *msg)
{
    enum recall recall = rollback_take_hello(c, msg);
    if (recall == RECALL_ASKED_FOR ||
        !hosts_greet(c, msg->from, msg->session_id, TAKE(msg->report)))
        return;
    backlog_free(TAKE(c->backlog));
    rpc_server_abandon_host(c->server, msg->from);
    attempts_reconcile(c, msg->from, msg->statuses, msg->status_count, recall);
    controller_send(c, msg->from, (struct cluster_msg){.kind = MSG_WELCOME});
}

static void on_message(const struct text *bytes, void *context)
{
    struct controller *c = context;
    AUTO_CLUSTER_MSG struct cluster_msg msg;
    cluster_msg_decode(bytes, &msg);
    const struct cluster_host *host = hosts_find(c, msg.from);
    if (msg.epoch != c->epoch || !*msg.from || (host && msg.session_id < host->session_id))
        return;
    controller_keep_alive(c);
    if (rollback_awaits_history(c, msg.from) && msg.kind != MSG_HELLO && msg.kind != MSG_BYE)
        return; /* the hello that is to come repeats it all */
    switch (msg.kind) {
    case MSG_HELLO:
        take_hello(c, &msg);
        break;
    case MSG_NODE_REPORT:
        hosts_take_report(c, msg.from, TAKE(msg.report));
        break;
    case MSG_SAMPLE:
        views_take_sample(c, msg.from, msg.payload.body);
        break;
    case MSG_STATUS:
        attempts_take_status(c, msg.from, msg.statuses);
        break;
    case MSG_RPC:
        take_rpc(c, &msg);
        break;
    case MSG_HANGUP:
        rpc_server_hang_up_remote(c->server, msg.rpc_id);
        break;
    case MSG_SUSPEND:
        take_suspension(c, &msg);
        break;
    case MSG_BYE:
        hosts_take_bye(c, msg.from);
        rpc_server_abandon_host(c->server, msg.from);
        break;
    default:
        break;
    }
}

static void send_backlog(struct controller *c)
{
    if (c->settings.config->monitoring.metrics_port == UNKNOWN)
        return;
    struct backlog *backlog = backlog_measure(c->manager);
    if (!c->backlog || !backlog_equal(backlog, c->backlog))
        controller_send(c, c->instance->host.name,
                        (struct cluster_msg){MSG_BACKLOG, .backlog = backlog});
    backlog_free(c->backlog);
    c->backlog = backlog;
}

void controller_tick(void *controller)
{
    struct controller *c = controller;
    c->kept_alive_ms = clock_steady_ms();
    settings_poll(c);
    rpc_server_tick(c->server);
    hosts_tick(c);
    if (clock_steady_ms() >= c->liveness_check_at_ms) {
        c->liveness_check_at_ms = clock_steady_ms() + LIVENESS_CHECK_MS;
        IGNORE(postgres_check_fence(c->store, NULL));
        IGNORE(hosts_check_liveness(c, NULL));
        attempts_give_back_stalled(c);
        send_backlog(c);
    }
    attempts_send_acks(c);
    if (!rollback_is_checking(c))
        manager_tick(c->manager);
}

int controller_step(struct controller *c, struct error *err)
{
    c->kept_alive_ms = clock_steady_ms();
    int notified = postgres_notified(c->store, err);
    if (notified < 0 ||
        (notified && msg_queue_take(c->store, TO_CONTROLLER, 0, on_message, c, err) < 0))
        return -1;
    if (rollback_step(c, err) < 0)
        return -1;
    if (!rollback_is_checking(c)) {
        rpc_server_answer(c->server);
        manager_step(c->manager);
        attempts_send_launches(c);
    }
    if (rollback_commit(c, err) < 0)
        return -1;
    hook_step(c->hook, NULL);
    return 0;
}

bool controller_has_work(const struct controller *c)
{
    return postgres_has_notification(c->store) ||
           (!rollback_is_checking(c) &&
            (manager_has_work(c->manager) || rpc_server_has_work(c->server)));
}

/* An empty message has each proxy ask at once who the controller is. */
static int announce(struct controller *c, struct error *err)
{
    AUTO_STRINGS struct strings hosts = {0};
    if (presence_list(c->store, &hosts, err) < 0)
        return -1;
    for (size_t i = 0; i < hosts.count; i++) {
        if (msg_queue_send(c->store, hosts.items[i], &(struct text){0}, err) < 0)
            return -1;
    }
    return store_sync(c->store, err);
}

static int recover(struct controller *c, enum continuity continuity, struct error *err)
{
    if (settings_open(c, err) < 0)
        return -1;
    c->manager = manager_new((struct manager_setup){
        {clock_wall_ms, clock_steady_ms}, c->store, &c->executor, c->settings.config, ""});
    c->hook = hook_new(c->loop.events, c->manager, c->instance->host.name);
    if (uid_map_recover(c, err) < 0 || hosts_recover(c, err) < 0 ||
        rollback_open(c, continuity, err) < 0)
        return -1;
    c->is_recovered = manager_recover(c->manager, err) == 0;
    return c->is_recovered ? 0 : -1;
}

int64_t controller_open(struct controller *c, const struct instance *instance, struct error *err)
{
    *c = (struct controller){{&cluster_executor_ops, true}, .instance = instance};
    c->server = rpc_server_new(
        (struct rpc_service){.handle = handle, .reply_remote = reply_remote, .context = c});
    if (loop_open(&c->loop, controller_tick, c, err) < 0)
        return -1;
    c->store = msg_queue_connect(c->instance, "head", err);
    if (!c->store || postgres_script(c->store, IDLE_TIMEOUTS, err) < 0)
        return -1;
    int leads = postgres_try_lock(c->store, err);
    if (leads <= 0)
        return leads;
    enum continuity continuity = DATABASE_SAME;
    /* Listen before the epoch rises, since from then on there may be messages for us. */
    if (msg_queue_listen(c->store, TO_CONTROLLER, err) < 0 ||
        (c->epoch = postgres_lead(c->store, c->instance->host.name, &continuity, err)) < 0 ||
        announce(c, err) < 0 || recover(c, continuity, err) < 0)
        return -1;

    log_notice("scheduling the cluster, as epoch %" PRId64, c->epoch);
    return c->epoch;
}

void controller_close(struct controller *c)
{
    if (c->readable)
        event_free(c->readable);
    rpc_server_free(c->server);
    hook_free(c->hook);
    manager_free(c->manager);
    attempts_clear(c);
    orphans_free(c);
    hosts_free(c);
    uid_map_free(c);
    rollback_free(c->rollback);
    backlog_free(c->backlog);
    config_reload_clear(&c->settings);
    store_close(c->store);
    loop_close(&c->loop);
}

int controller_run(const struct instance *instance, struct error *err)
{
    AUTO(controller_close) struct controller c;
    int64_t epoch = controller_open(&c, instance, err);
    if (epoch <= 0)
        return (int)epoch;
    c.readable =
        event_new(c.loop.events, postgres_fd(c.store), EV_READ | EV_PERSIST, loop_wake, NULL);
    event_add(c.readable, NULL);
    while (!c.loop.stopping) {
        if (controller_step(&c, err) < 0 ||
            loop_run_once(&c.loop, controller_has_work(&c), err) < 0)
            return -1;
    }
    return 0;
}
