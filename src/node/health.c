#include "node/health.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "inventory/unit.h"
#include "node/local_node.h"
#include "node/scan.h"
#include "probe/probe.h"
#include "rpc/server.h"

#define NAMESPACE "health"
#define FAULTS_KEY "ledger"
#define KNOWN_GPUS_KEY "roster"

/* With no job to lose, a failure only has to be dated about right. */
#define IDLE_SCAN_MS 10000

int node_health_open(struct local_node *n, struct error *err)
{
    n->health = xcalloc(1, sizeof *n->health);
    AUTO_TEXT struct text faults_text = {0}, known_text = {0};
    if (store_kv_get(n->store, NAMESPACE, FAULTS_KEY, &faults_text, err) < 0 ||
        store_kv_get(n->store, NAMESPACE, KNOWN_GPUS_KEY, &known_text, err) < 0)
        return -1;
    AUTO_JSON json_t *faults = json_loads(text_get(&faults_text), 0, NULL);
    if (faults_text.length && fault_log_from_json(&n->health->faults, faults, n->boot, err) < 0)
        return error_wrap(err, "the store in %s", n->instance->state_folder);

    AUTO_JSON json_t *known = json_loads(text_get(&known_text), 0, NULL);
    bool rebooted = !string_equal(json_get_string(known, "boot", ""), n->boot);
    struct node *remembered = known_gpus_from_json(known, rebooted);
    if (remembered) {
        n->health->known_gpus_digest = rebooted ? 0 : known_gpus_digest(remembered);
        probe_remember(n->probe, remembered);
    }
    node_free(remembered);
    return 0;
}

void node_health_close(struct local_node *n)
{
    if (n->health)
        fault_log_clear(&n->health->faults);
    free(n->health);
}

static int put_json(struct local_node *n, const char *key, const json_t *json, struct error *err)
{
    AUTO_FREE char *text = json_compact(json);
    return store_kv_put(n->store, NAMESPACE, key, text, err);
}

static int save_faults(struct local_node *n, struct fault_log *faults, struct error *err)
{
    if (!faults->unsaved)
        return 0;
    AUTO_JSON json_t *json = fault_log_to_json(faults, n->boot);
    if (put_json(n, FAULTS_KEY, json, err) < 0)
        return -1;
    faults->unsaved = false;
    store_want_sync(n->store);
    return 0;
}

static void save_known_gpus(struct local_node *n)
{
    uint64_t digest = known_gpus_digest(n->inventory);
    if (n->inventory->driver_state != DRIVER_OK || digest == n->health->known_gpus_digest)
        return;
    AUTO_JSON json_t *json = known_gpus_to_json(n->inventory);
    json_object_set_new(json, "boot", json_string(n->boot));
    if (put_json(n, KNOWN_GPUS_KEY, json, NULL) == 0)
        n->health->known_gpus_digest = digest;
}

/* A failure to store is no reason to hand out a bad card. The tick tries again. */
static void judge_cards(struct local_node *n)
{
    struct fault_log_rules rules = {"gpulot", n->config->ignored_xids, n->config->ignored_xid_count,
                                    !n->config->require_fabric};
    fault_log_review(&n->health->faults, &rules, n->inventory, clock_wall_ms());
    IGNORE(save_faults(n, &n->health->faults, NULL));
}

/* A card that is slow to answer has not failed. */
static bool has_failed(const struct local_node *n, const struct gpu *gpu)
{
    return gpu->health == HEALTH_LOST ||
           (gpu->health == HEALTH_UNHEALTHY && !(gpu->hangs && gpu->transient) &&
            (gpu->set_aside || n->inventory->driver_state == DRIVER_OK));
}

/* A memory error that was contained, for one, harms one process at most. */
static bool cannot_compute(const struct local_node *n, const struct gpu *gpu)
{
    return gpu->health == HEALTH_LOST || gpu_needs_reset(gpu) ||
           fault_log_is_fatal(&n->health->faults, gpu->uuid);
}

/* The caller frees it. NULL if neither the card nor that slice of it is to blame. */
static char *describe_failure(const struct local_node *n, const struct grant_gpu *card,
                              bool fatal_only)
{
    const struct gpu *gpu = node_find(n->inventory, card->card_uuid, NULL);
    const struct mig_slice *slice = gpu_unit_find(n->inventory, card->uuid).slice;
    if (gpu && has_failed(n, gpu) && (!fatal_only || cannot_compute(n, gpu)))
        return xasprintf("hardware failure: %s is %s: %s", gpu->uuid, health_name(gpu->health),
                         gpu->health_reason);
    if (slice && *slice->fault &&
        (!fatal_only || fault_log_is_fatal(&n->health->faults, slice->uuid)))
        return xasprintf("hardware failure: %s is unhealthy: %s", slice->uuid, slice->fault);
    return NULL;
}

/* The job's reason, which the caller frees, or NULL if none of its cards is to blame. */
static char *blame_card(struct local_node *n, const struct node_job *job, bool fatal_only)
{
    const struct grant *grant = &job->record.grant;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const char *uuid = grant->gpus[i].card_uuid;
        const struct gpu *gpu = node_find(n->inventory, uuid, NULL);
        if (!gpu && !fatal_only && n->inventory->driver_state == DRIVER_OK)
            return xasprintf("hardware failure: the driver no longer lists %s", uuid);
        char *reason = describe_failure(n, &grant->gpus[i], fatal_only);
        if (!reason)
            continue;
        log_notice("%s: %s", job->name, reason);
        fault_log_add_job(&n->health->faults, uuid, job_id_label(job->id).text);
        judge_cards(n);
        return reason;
    }
    return NULL;
}

/* A program whose card has gone often hangs, and would hold its other cards for ever. */
static void stop_jobs_on_failed_cards(struct local_node *n)
{
    struct node_job *job;
    TAILQ_FOREACH (job, &n->jobs, link) {
        if (job->stop.cause || job->phase > PHASE_RUNNING || job->earlier_boot)
            continue;
        AUTO_FREE char *reason = blame_card(n, job, true);
        if (reason)
            node_job_stop(job, STOP_CARD_FAILED, reason);
    }
}

void node_health_review(struct local_node *n)
{
    judge_cards(n);
    save_known_gpus(n);
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        const struct gpu *gpu = &n->inventory->gpus[i];
        if (has_failed(n, gpu) ||
            (gpu->slice_count && fault_log_quarantines(&n->health->faults, gpu->uuid))) {
            stop_jobs_on_failed_cards(n);
            return;
        }
    }
}

int node_health_adopt(struct local_node *n, struct fault_log *faults, struct error *err)
{
    if (save_faults(n, faults, err) < 0)
        return -1;
    struct fault_log old = n->health->faults;
    n->health->faults = *faults;
    *faults = old;
    judge_cards(n);
    manager_want_pass(n->manager, true);
    rpc_server_wake(n->server);
    return 0;
}

void node_health_tick(struct local_node *n)
{
    int64_t now_ms = clock_steady_ms();
    if (!TAILQ_EMPTY(&n->jobs) || now_ms - n->health->scanned_at_ms >= IDLE_SCAN_MS) {
        n->health->scanned_at_ms = now_ms;
        node_want_routine_scan(n);
    }
    IGNORE(save_faults(n, &n->health->faults, NULL));
}

bool node_health_has_checked(struct local_node *n, struct node_job *job)
{
    const struct status_file *file = &job->file;
    if (file->cause != END_NATURAL || file->wait_status == 0 || *file->problem ||
        !job->record.grant.gpu_count || job->earlier_boot || job->stop.cause)
        return true;
    if (!job->check_at_scan)
        job->check_at_scan = node_want_scan(n);
    if (n->scans_done < job->check_at_scan)
        return false;
    AUTO_FREE char *reason = blame_card(n, job, false);
    if (reason)
        stop_set(&job->stop, STOP_CARD_FAILED, reason);
    return true;
}

const char *node_health_node_drain(const struct local_node *n)
{
    return *n->health->faults.node_drain ? n->health->faults.node_drain : NULL;
}

void node_health_presume_recovery(const struct local_node *n, struct node **node)
{
    for (size_t i = 0; i < n->inventory->gpu_count; i++) {
        if (!gpu_is_awaited(&n->inventory->gpus[i]))
            continue;
        if (!*node)
            *node = node_copy(n->inventory);
        node_presume_recovery(*node);
        return;
    }
}

void node_health_mark(const struct local_node *n, struct pool *pool)
{
    const struct node *node = n->inventory;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        /* A controller of the first release knows of no slice's fault. */
        for (size_t i = 0; i < gpu->slice_count; i++) {
            if (*gpu->slices[i].fault)
                pool_withhold(pool, node->name, gpu->slices[i].uuid, gpu->slices[i].fault);
        }
        if (!gpu_is_awaited(gpu))
            continue;
        AUTO_FREE char *reason =
            xasprintf("is %s: %s", health_name(gpu->health), gpu->health_reason);
        pool_withhold(pool, node->name, gpu->uuid, reason);
    }
}
