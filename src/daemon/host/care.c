#include "daemon/host/care.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "inventory/known_gpus.h"

#define TOPIC "health"
#define LEDGER_KEY "ledger"
#define ROSTER_KEY "roster"

/* With no job to lose, a failure only has to be dated about right. */
#define IDLE_READING_MS 10000

static void take_note(const char *key, const char *value, void *notes)
{
    json_t *json = json_loads(value, 0, NULL);
    json_object_set_new(notes, key, json ? json : json_null());
}

int care_open(struct daemon *d, struct error *err)
{
    d->care = xcalloc(1, sizeof *d->care);
    AUTO_JSON json_t *notes = json_object();
    if (store_each_note(d->store, TOPIC, take_note, notes, err) < 0)
        return -1;
    const json_t *ledger = json_object_get(notes, LEDGER_KEY);
    if (ledger && fault_log_from_json(&d->care->ledger, ledger, d->boot, err) < 0)
        return error_wrap(err, "the store in %s", d->instance.state_folder);

    const json_t *roster = json_object_get(notes, ROSTER_KEY);
    bool rebooted = !string_equal(json_get_string(roster, "boot", ""), d->boot);
    struct node *remembered = known_gpus_from_json(roster, rebooted);
    if (remembered) {
        d->care->roster_digest = rebooted ? 0 : known_gpus_digest(remembered);
        probe_remember(d->probe, remembered);
    }
    node_free(remembered);
    return 0;
}

void care_close(struct daemon *d)
{
    if (d->care)
        fault_log_clear(&d->care->ledger);
    free(d->care);
}

static int put_json(struct daemon *d, const char *key, const json_t *json, struct error *err)
{
    AUTO_FREE char *text = json_compact(json);
    return store_put_note(d->store, TOPIC, key, text, err);
}

static int save_ledger(struct daemon *d, struct fault_log *ledger, struct error *err)
{
    if (!ledger->unsaved)
        return 0;
    AUTO_JSON json_t *json = fault_log_to_json(ledger, d->boot);
    if (put_json(d, LEDGER_KEY, json, err) < 0)
        return -1;
    ledger->unsaved = false;
    d->sync_due = true;
    return 0;
}

static void save_roster(struct daemon *d)
{
    uint64_t digest = known_gpus_digest(d->node);
    if (d->node->driver_state != DRIVER_OK || digest == d->care->roster_digest)
        return;
    AUTO_JSON json_t *json = known_gpus_to_json(d->node);
    json_object_set_new(json, "boot", json_string(d->boot));
    if (put_json(d, ROSTER_KEY, json, NULL) == 0)
        d->care->roster_digest = digest;
}

/* A failure to store is no reason to hand out a bad card. The tick tries again. */
static void judge_cards(struct daemon *d)
{
    struct fault_log_rules rules = {"gpulot", d->config->ignored_xids,
                                    d->config->ignored_xid_count};
    fault_log_review(&d->care->ledger, &rules, d->node, clock_wall_ms());
    IGNORE(save_ledger(d, &d->care->ledger, NULL));
}

static bool has_failed(const struct daemon *d, const struct gpu *gpu)
{
    return gpu->health == HEALTH_LOST || (gpu->health == HEALTH_UNHEALTHY &&
                                          (gpu->set_aside || d->node->driver_state == DRIVER_OK));
}

/* A hang may pass, and a memory error that was contained harms one process at most. */
static bool cannot_compute(const struct daemon *d, const struct gpu *gpu)
{
    const struct fault_log_entry *entry = fault_log_find(&d->care->ledger, gpu->uuid);
    return gpu->health == HEALTH_LOST || (entry && entry->xid);
}

/* The job's reason, which the caller frees, or NULL if none of its cards is to blame. */
static char *blame_card(struct daemon *d, const struct run *run, bool fatal_only)
{
    const struct queue_entry *ticket = &run->job->ticket;
    for (size_t i = 0; i < ticket->grant.gpu_count; i++) {
        const char *uuid = ticket->grant.gpus[i].card_uuid;
        const struct gpu *gpu = node_find(d->node, uuid, NULL);
        if (!gpu && !fatal_only && d->node->driver_state == DRIVER_OK)
            return xasprintf("hardware failure: the driver no longer lists %s", uuid);
        if (!gpu || !has_failed(d, gpu) || (fatal_only && !cannot_compute(d, gpu)))
            continue;
        char *reason = xasprintf("hardware failure: %s is %s: %s", uuid, health_name(gpu->health),
                                 gpu->health_reason);
        log_notice("%s: %s", ticket->name, reason);
        fault_log_add_job(&d->care->ledger, uuid, job_id_label(ticket->id).text);
        judge_cards(d);
        return reason;
    }
    return NULL;
}

/* A program whose card has gone often hangs, and would hold its other cards for ever. */
static void end_stranded_jobs(struct daemon *d)
{
    struct run *run;
    TAILQ_FOREACH (run, &d->runs, link) {
        if (run->stop_reason || run->phase > RUN_WATCHING || run->earlier_boot)
            continue;
        AUTO_FREE char *reason = blame_card(d, run, true);
        if (reason)
            run_abort(d, run, reason);
    }
}

void care_review(struct daemon *d)
{
    judge_cards(d);
    save_roster(d);
    for (size_t i = 0; i < d->node->gpu_count; i++) {
        if (has_failed(d, &d->node->gpus[i])) {
            end_stranded_jobs(d);
            return;
        }
    }
}

int care_adopt(struct daemon *d, struct fault_log *ledger, struct error *err)
{
    if (save_ledger(d, ledger, err) < 0)
        return -1;
    struct fault_log old = d->care->ledger;
    d->care->ledger = *ledger;
    *ledger = old;
    judge_cards(d);
    d->turn_due = d->deep_turn_due = true;
    d->changes++;
    return 0;
}

void care_tick(struct daemon *d)
{
    int64_t now_ms = clock_steady_ms();
    if (!TAILQ_EMPTY(&d->runs) || now_ms - d->care->read_at_ms >= IDLE_READING_MS) {
        d->care->read_at_ms = now_ms;
        daemon_want_reading(d);
    }
    IGNORE(save_ledger(d, &d->care->ledger, NULL));
}

bool care_has_examined(struct daemon *d, struct run *run)
{
    const struct record *record = &run->record;
    if (record->cause != END_NATURAL || record->wait_status == 0 || *record->problem ||
        !run->job->ticket.grant.gpu_count || run->earlier_boot || run->stop_reason)
        return true;
    if (!run->examine_at)
        run->examine_at = daemon_want_reading(d);
    if (d->readings_done < run->examine_at)
        return false;
    run->stop_reason = blame_card(d, run, false);
    run->hardware_failure = run->stop_reason != NULL;
    return true;
}

const char *care_node_drain(const struct daemon *d)
{
    return *d->care->ledger.node_drain ? d->care->ledger.node_drain : NULL;
}

void care_hide_drains(const struct daemon *d, struct node **node)
{
    for (size_t i = 0; i < d->node->gpu_count; i++) {
        if (d->node->gpus[i].health != HEALTH_DRAINED)
            continue;
        if (!*node)
            *node = node_copy(d->node);
        gpu_put_back(&(*node)->gpus[i]);
    }
}

void care_mark(const struct daemon *d, struct pool *pool)
{
    const struct node *node = d->node;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        if (gpu->health != HEALTH_DRAINED)
            continue;
        AUTO_FREE char *reason = xasprintf("is drained: %s", gpu->health_reason);
        pool_withhold(pool, node->name, gpu->uuid, reason);
    }
}
