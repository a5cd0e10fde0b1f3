#include "node/local_node.h"

#include <event2/event.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "claim/claim.h"
#include "node/drift.h"
#include "node/executor.h"
#include "node/foreign_procs.h"
#include "node/health.h"
#include "node/job_file.h"
#include "node/logins.h"
#include "node/modes.h"
#include "node/monitor.h"
#include "node/node_job.h"
#include "node/notices.h"
#include "node/sampler.h"
#include "node/scan.h"
#include "node/turns.h"
#include "probe/probe.h"
#include "rpc/server.h"
#include "worker/user_db.h"
#include "worker/worker.h"

#define START_PAUSE_LEAST_MS 100
#define START_PAUSE_MOST_MS 8000
#define DIRECTORY_CHECK_MS 30000

struct label node_user_name(const struct local_node *n, uid_t uid)
{
    struct label name;
    user_db_name(n->user_db, uid, &name);
    return name;
}

char *node_log_path(const struct local_node *n, struct job_id id)
{
    if (n->cluster_log_folder && id.number >= CLUSTER_FIRST_NUMBER)
        return xasprintf("%s/%s.log", n->cluster_log_folder, job_id_label(id).text);
    return xasprintf("%s/logs/%s.log", n->instance->state_folder, job_id_label(id).text);
}

void node_devices_not_granted(const struct local_node *n, const struct grant *grant,
                              struct devices *denied)
{
    const char *sys = n->config->sysfs_root     ? n->config->sysfs_root
                      : n->inventory->simulated ? NULL
                                                : "/sys";
    AUTO_FREE char *proc =
        xasprintf("%s/proc", n->inventory->simulated ? instance_host_root() : "");
    devices_not_granted(&(struct device_roots){n->config->device_folder, sys, proc}, n->inventory,
                        grant, denied);
}

void node_note_failed_start(struct local_node *n, const char *problem)
{
    if (!n->manager->paused)
        n->start_pause_ms =
            MIN(MAX(2 * n->start_pause_ms, START_PAUSE_LEAST_MS), START_PAUSE_MOST_MS);
    manager_pause(n->manager, problem);
    n->manager->paused_until_ms = clock_steady_ms() + n->start_pause_ms;
}

static struct label name_claim_holder(uid_t uid, void *context)
{
    return node_user_name(context, uid);
}

static void on_poll_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct local_node *n = context;
    monitor_poll_all(n);
    if (n->health->faults.released)
        rpc_server_wake(n->server); /* a drain may be waiting for the probe to exit */
}

struct local_node *local_node_open(struct node_setup setup, struct error *err)
{
    const struct config *config = setup.config;
    struct local_node *n = xcalloc(1, sizeof *n);
    *n = (struct local_node){
        .executor = {&local_executor_ops},
        .instance = setup.instance,
        .config = config,
        .boot = setup.boot,
        .store = setup.store,
        .user_db = setup.user_db,
        .server = setup.server,
        .claims = setup.claims,
        .poll_timer = evtimer_new(setup.events, on_poll_timer, n),
        .supervisors_woken_ms = clock_steady_ms(),
        .turns = turns_new(),
        .logins = logins_new(),
        .directory_checks = worker_pool_new(setup.events, DIRECTORY_CHECK_MS),
        .foreign = foreign_procs_new(),
        .modes = modes_new(),
        .sampler = sampler_new(),
        .drift = drift_new(),
    };
    TAILQ_INIT(&n->jobs);
    n->manager = manager_new((struct manager_setup){
        {clock_wall_ms, clock_steady_ms}, n->store, &n->executor, config, n->boot});
    claims_name_users(n->claims, name_claim_holder, n);
    if (n->instance->system && !(n->cgroups = cgroups_open(n->instance->key, err)))
        log_notice("jobs will not be confined to their cards: %s", err->text);

    n->probe = probe_new(setup.events, &n->instance->host, config->probe_deadline_s * 1000,
                         scan_on_done, n);
    probe_include_amd(n->probe, config->sysfs_root, config->device_folder);
    node_want_scan(n);
    if (node_health_open(n, err) == 0 && modes_recover(n, err) == 0)
        return n;
    local_node_close(n);
    return NULL;
}

void local_node_close(struct local_node *n)
{
    if (!n)
        return;
    while (!TAILQ_EMPTY(&n->jobs))
        node_job_free(TAILQ_FIRST(&n->jobs));
    notices_free(n);
    manager_free(n->manager);
    drift_free(n->drift);
    turns_free(n->turns);
    logins_free(n->logins);
    worker_pool_free(n->directory_checks);
    sampler_free(n->sampler);
    launcher_stop(&n->launcher);
    probe_free(n->probe);
    modes_free(n->modes);
    node_health_close(n);
    foreign_procs_free(n->foreign);
    node_free(n->inventory);
    node_free(n->as_scanned);
    cgroups_close(n->cgroups);
    event_free(n->poll_timer);
    free(n->logout_warning);
    free(n);
}

int local_node_recover(struct local_node *n, struct error *err)
{
    if (manager_recover(n->manager, err) < 0)
        return -1;
    /* A daemon that dies just before it stores a grant, or just after an end, leaves a file. */
    size_t unknown = job_files_remove_strays(n);
    if (unknown)
        log_notice("%zu running job%s not in the store, and can be ended only by hand; until then "
                   "the cards stay claimed",
                   unknown, unknown == 1 ? " is" : "s are");
    return 0;
}

void local_node_tick(struct local_node *n)
{
    if (!scan_release_if_idle(n)) {
        sampler_tick(n);
        node_health_tick(n);
    }
    monitor_poll_all(n);
    monitor_wake_supervisors(n);
    node_jobs_renew_claims(n);
    turns_tick(n);
    logins_tick(n);
    if (modes_pending(n->modes))
        node_want_routine_scan(n);

    /* Nobody waits for the pass that the manager makes at each tick. */
    enum process_need most = MAX(n->next_scan.processes, PROCESSES_ROUTINE);
    manager_tick(n->manager);
    n->next_scan.processes = MIN(n->next_scan.processes, most);
}
