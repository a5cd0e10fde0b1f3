#include "node/scan.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "inventory/labels.h"
#include "manager/schedule.h"
#include "node/health.h"
#include "node/modes.h"
#include "probe/probe.h"
#include "rpc/server.h"

/* Long enough that a person who types one command after another does not pay for NVML's start. */
#define IDLE_RELEASE_MS 10000

int64_t node_want_routine_scan(struct local_node *n)
{
    n->next_scan.processes = MAX(n->next_scan.processes, PROCESSES_ROUTINE);
    return n->scans_begun + 1;
}

int64_t node_want_scan(struct local_node *n)
{
    n->next_scan.processes = PROCESSES_CURRENT;
    n->driver_needed_ms = clock_steady_ms();
    return n->scans_begun + 1;
}

int64_t node_want_processes(struct local_node *n, const struct grant *grant)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct gpu *gpu = node_find(n->inventory, grant->gpus[i].card_uuid, NULL);
        if (gpu && gpu->index != UNKNOWN)
            n->next_scan.relisted |= UINT64_C(1) << gpu->index;
    }
    return node_want_scan(n);
}

static bool needs_driver(const struct local_node *n)
{
    const struct monitoring_config *monitoring = &n->config->monitoring;
    bool is_watched = n->instance->system || n->cluster_log_folder ||
                      monitoring->metrics_port != UNKNOWN || monitoring->hook.count;
    if (is_watched || !n->inventory || !TAILQ_EMPTY(&n->jobs) ||
        schedule_has_waiting_jobs(n->manager) || modes_pending(n->modes))
        return true;
    /* Each new probe would be one more process that is stuck. */
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        if (n->inventory->gpus[i].hangs)
            return true;
    }
    return false;
}

bool scan_release_if_idle(struct local_node *n)
{
    if (needs_driver(n))
        n->driver_needed_ms = clock_steady_ms();
    if (clock_steady_ms() - n->driver_needed_ms < IDLE_RELEASE_MS ||
        n->scans_begun != n->scans_done || n->next_scan.processes)
        return false;
    probe_set_released(n->probe, true);
    return true;
}

void scan_begin(struct local_node *n)
{
    if (!n->next_scan.processes || n->scans_begun != n->scans_done)
        return;
    struct scan_needs needs = n->next_scan;
    n->next_scan = (struct scan_needs){0};
    n->scans_begun++;
    probe_set_released(n->probe, n->health->faults.released);
    probe_read(n->probe, needs);
}

/* The number of the scan that found the process on that card, if the last scan had it there. */
static int64_t first_scan_of(const struct gpu *before, int pid, int64_t this_scan)
{
    for (size_t i = 0; before && i < before->process_count; i++) {
        if (before->processes[i].pid == pid)
            return before->processes[i].first_scan;
    }
    return this_scan;
}

static void date_processes(const struct local_node *n, struct node *inventory)
{
    for (struct gpu *gpu = inventory->gpus; gpu < inventory->gpus + inventory->gpu_count; gpu++) {
        const struct gpu *before = n->inventory ? node_find(n->inventory, gpu->uuid, NULL) : NULL;
        for (size_t i = 0; i < gpu->process_count; i++)
            gpu->processes[i].first_scan =
                first_scan_of(before, gpu->processes[i].pid, n->scans_begun);
    }
}

void scan_apply_labels(struct local_node *n)
{
    if (!n->inventory)
        return;
    AUTO_STRINGS struct strings own = {0};
    labels_make(n->inventory, MIG_STRATEGY_NONE, &own);
    strings_clear(&n->inventory->labels);
    strings_add_all(&n->inventory->labels, &n->config->node_labels);
    strings_add_all(&n->inventory->labels, &own);
}

void scan_on_done(struct node *inventory, void *context)
{
    struct local_node *n = context;
    if (inventory && inventory->driver_state != DRIVER_OK &&
        (!n->inventory || n->inventory->driver_state != inventory->driver_state))
        log_notice("%s", inventory->driver_problem);
    if (inventory)
        date_processes(n, inventory);
    if (inventory || n->as_scanned) {
        node_free(n->inventory);
        n->inventory = inventory ? inventory : TAKE(n->as_scanned);
        node_free(TAKE(n->as_scanned));
        scan_apply_labels(n);
        node_health_review(n);
    }
    n->scans_done++;
    manager_want_pass(n->manager, false);
    rpc_server_wake(n->server);
}
