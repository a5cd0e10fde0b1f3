#include "daemon/daemon.h"

#include "base/clock.h"
#include "daemon/dispatch.h"
#include "hook/hook.h"
#include "manager/events.h"
#include "manager/fairshare.h"
#include "manager/restore.h"
#include "metrics/exporter.h"
#include "node/health.h"
#include "node/modes.h"
#include "node/monitor.h"
#include "node/sampler.h"
#include "node/scan.h"
#include "node/start.h"
#include "rpc/server.h"
#include "worker/user_db.h"

void daemon_poll_settings(struct daemon *d)
{
    if (!config_reload_poll(&d->settings))
        return;
    manager_reconfigure(d->node->manager, d->settings.problem);
    scan_apply_labels(d->node);
}

static bool is_idle(const struct daemon *d)
{
    return !d->node->manager->submissions.count && TAILQ_EMPTY(&d->node->jobs) &&
           !d->node->notice_count && !exporter_url(d->exporter) && !hook_has_work(d->hook) &&
           !d->agent->cluster_id;
}

void daemon_tick(void *daemon)
{
    struct daemon *d = daemon;
    daemon_poll_settings(d);
    rpc_server_tick(d->server);
    exporter_tick(d->exporter);
    local_node_tick(d->node);
    agent_tick(d->agent);
    store_want_sync(d->state.store);
    d->ticked = true;

    int64_t now_ms = clock_steady_ms();
    d->busy_at_ms = is_idle(d) ? MAX(d->busy_at_ms, rpc_server_busy_ms(d->server)) : now_ms;
    if (!d->instance->system && now_ms - d->busy_at_ms >= d->settings.config->idle_exit_s * 1000)
        d->loop.stopping = true;
}

static void on_user_db_change(void *context)
{
    struct daemon *d = context;
    users_refresh(d->node->manager);
    rpc_server_wake(d->server);
}

int daemon_step(struct daemon *d, struct error *err)
{
    struct local_node *n = d->node;
    bool ticked = d->ticked;
    d->ticked = false;
    if (ticked ? state_tick(&d->state, err) < 0 : state_check_folder(&d->state, err) < 0)
        return -1;
    sampler_step(n);
    monitor_follow_all(n);
    agent_read_messages(d->agent);

    rpc_server_answer(d->server);
    manager_step(n->manager);
    scan_begin(n);

    /* After a failed sync nothing that we believe about the disk can be trusted. Nothing has been
     * acknowledged or launched, and the next daemon starts from what is really there. */
    if (state_sync(&d->state, err) < 0)
        return -1;

    rpc_server_flush(d->server);
    start_check_cards(n);
    modes_advance(n);
    start_ready_jobs(n);
    rpc_server_flush(d->server);
    agent_flush(d->agent);
    scan_begin(n);
    hook_step(d->hook, n->inventory);
    if (n->inventory && !d->agent->cluster_id) {
        const char *drain = node_health_node_drain(n);
        events_note_host(n->manager, n->inventory->name, drain ? "drained" : "up", drain);
        events_note_cards(n->manager, n->inventory);
    }
    return 0;
}

bool daemon_has_work(const struct daemon *d)
{
    return rpc_server_has_work(d->server) || manager_has_work(d->node->manager);
}

int daemon_serve(struct daemon *d, struct error *err)
{
    struct manager *m = d->node->manager;
    while (!d->loop.stopping) {
        if (daemon_step(d, err) < 0 || loop_run_once(&d->loop, daemon_has_work(d), err) < 0)
            return -1;
    }
    sampler_save(d->node);
    fairshare_save(m);
    store_want_sync(d->state.store);
    if (state_sync(&d->state, err) < 0)
        return -1;
    stamp_copy_to_file(&d->state.stamp, d->instance);
    return 0;
}

int daemon_open(struct daemon *d, const struct instance *instance, struct error *err)
{
    *d = (struct daemon){instance, boot_id(), .state = STATE_INIT};
    d->server = rpc_server_new(dispatch_service(d));
    if (loop_open(&d->loop, daemon_tick, d, err) < 0 ||
        config_reload_open(&d->settings, instance->config_file, err) < 0 ||
        state_open(&d->state, instance, err) < 0)
        return -1;
    return 0;
}

int daemon_start(struct daemon *d, struct error *err)
{
    const struct instance *instance = d->instance;
    struct event_base *events = d->loop.events;
    d->user_db = user_db_new(events, on_user_db_change, d);
    struct node_setup setup = {instance,       d->settings.config, d->boot,   events,
                               d->state.store, d->user_db,         d->server, d->state.claims};
    if (!(d->node = local_node_open(setup, err)) ||
        !(d->agent =
              agent_open(d->node,
                         (struct agent_setup){events, d->state.identity, d->state.stamp.lineage,
                                              d->state.instance_id.text},
                         err)))
        return -1;
    d->hook = hook_new(events, d->node->manager, instance->host.name);
    int64_t held = 0;
    if (local_node_recover(d->node, err) < 0 || hook_recover(d->hook, err) < 0 ||
        (d->state.verdict.age &&
         manager_hold_restored(d->node->manager, NULL, NULL, &held, err) < 0) ||
        state_accept_store(&d->state, held, err) < 0)
        return -1;
    d->exporter = exporter_new(d->agent, d->hook);
    return rpc_server_listen(d->server, events, instance, err);
}

void daemon_close(struct daemon *d)
{
    rpc_server_free(d->server);
    exporter_free(d->exporter);
    agent_close(d->agent);
    hook_free(d->hook);
    local_node_close(d->node);
    user_db_free(d->user_db);
    config_reload_clear(&d->settings);
    loop_close(&d->loop);
    free(d->boot);
    state_close(&d->state);
}
