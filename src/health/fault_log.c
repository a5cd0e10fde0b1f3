#include "health/fault_log.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "health/xid.h"

void fault_log_copy(struct fault_log *copy, const struct fault_log *log)
{
    *copy = *log;
    copy->entries = NULL;
    copy->count = 0;
    for (size_t i = 0; i < log->count; i++)
        *ARRAY_PUSH(copy->entries, copy->count) = log->entries[i];
}

void fault_log_clear(struct fault_log *log)
{
    free(log->entries);
    *log = (struct fault_log){0};
}

const struct fault_log_entry *fault_log_find(const struct fault_log *log, const char *uuid)
{
    for (size_t i = 0; i < log->count; i++) {
        if (string_equal(log->entries[i].uuid, uuid))
            return &log->entries[i];
    }
    return NULL;
}

static struct fault_log_entry *entry_for(struct fault_log *log, const char *uuid)
{
    const struct fault_log_entry *found = fault_log_find(log, uuid);
    if (found)
        return &log->entries[found - log->entries];
    struct fault_log_entry *entry = ARRAY_PUSH(log->entries, log->count);
    STRING_COPY(entry->uuid, uuid);
    return entry;
}

bool fault_log_quarantines(const struct fault_log_entry *entry)
{
    return entry && (entry->xid || entry->ecc_errors > entry->ecc_excused ||
                     (entry->remap_failed && !entry->remap_excused));
}

static bool counts_against(const struct fault_log_rules *rules, int64_t xid)
{
    for (size_t i = 0; i < rules->ignored_xid_count; i++) {
        if (rules->ignored_xids[i] == xid)
            return false;
    }
    return xid_blames_card(xid);
}

static void take_evidence(struct fault_log_entry *entry, const struct fault_log_rules *rules,
                          const struct gpu *gpu)
{
    const struct faults *faults = &gpu->faults;
    /* Only a reset brings a card back onto the bus. */
    if (entry->health == HEALTH_LOST && gpu->health == HEALTH_HEALTHY)
        entry->xid = 0;
    for (int64_t i = faults->xid_count - 1; i >= 0; i--) {
        const struct xid_event *event = &faults->xids[i];
        if (event->stamp > entry->judged_stamp && !entry->xid && counts_against(rules, event->xid))
            entry->xid = event->xid;
        entry->judged_stamp = MAX(entry->judged_stamp, event->stamp);
    }
    if (faults->ecc_uncorrected != UNKNOWN) {
        /* The count falls only at a reset, so whatever it holds then is new. */
        if (faults->ecc_uncorrected < entry->ecc_errors)
            entry->ecc_excused = 0;
        entry->ecc_errors = faults->ecc_uncorrected;
    }
    if (faults->remap_failed != UNKNOWN) {
        entry->remap_failed = faults->remap_failed;
        entry->remap_excused = entry->remap_excused && entry->remap_failed;
    }
}

static void describe_quarantine(const struct fault_log_entry *entry,
                                const struct fault_log_rules *rules, struct gpu *gpu)
{
    AUTO_TEXT struct text reason = {0};
    if (entry->xid)
        text_addf(&reason, "Xid %" PRId64 " (%s)", entry->xid, xid_meaning(entry->xid));
    else if (entry->remap_failed && !entry->remap_excused)
        text_add(&reason, "row remapping has failed");
    else
        text_addf(&reason, "%" PRId64 " uncorrectable ECC error%s", entry->ecc_errors,
                  plural(entry->ecc_errors));
    text_addf(&reason, "; '%s resume %s' puts it back", rules->program, entry->uuid);
    STRING_COPY(gpu->health_reason, text_get(&reason));
}

/* Applies stored faults and drains to a card that answers. */
static void set_aside(const struct fault_log *log, const struct fault_log_entry *entry,
                      const struct fault_log_rules *rules, struct gpu *gpu)
{
    const char *drain = *entry->drain ? entry->drain : log->node_drain;
    if (fault_log_quarantines(entry)) {
        gpu->health = HEALTH_UNHEALTHY;
        describe_quarantine(entry, rules, gpu);
    } else if (*drain) {
        gpu->health = HEALTH_DRAINED;
        STRING_COPY(gpu->health_reason, drain);
    }
    gpu->set_aside = gpu->health != HEALTH_HEALTHY;
}

static bool is_failure(enum health health)
{
    return health == HEALTH_UNHEALTHY || health == HEALTH_LOST;
}

static void record_verdict(struct fault_log_entry *entry, enum health health, int64_t now_ms)
{
    /* A card that has an Xid and is then lost has failed once. */
    if (health != entry->health && !(is_failure(health) && is_failure(entry->health))) {
        entry->since_ms = now_ms;
        *entry->jobs = '\0';
    }
    entry->health = health;
}

static bool stores_alike(const struct fault_log_entry *a, const struct fault_log_entry *b)
{
    return a->health == b->health && a->xid == b->xid && a->ecc_errors == b->ecc_errors &&
           a->remap_failed == b->remap_failed;
}

void fault_log_review(struct fault_log *log, const struct fault_log_rules *rules, struct node *node,
                      int64_t now_ms)
{
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        gpu_put_back(gpu);
        /* A driver that is down says nothing of its cards. */
        if (!*gpu->uuid || (node->driver_state != DRIVER_OK && gpu->health == HEALTH_UNHEALTHY))
            continue;
        struct fault_log_entry *entry = entry_for(log, gpu->uuid), before = *entry;
        take_evidence(entry, rules, gpu);
        if (gpu->health == HEALTH_HEALTHY)
            set_aside(log, entry, rules, gpu);
        record_verdict(entry, gpu->health, now_ms);
        log->unsaved = log->unsaved || !stores_alike(entry, &before);
        if (gpu->health != HEALTH_HEALTHY) {
            gpu->health_since_ms = entry->since_ms;
            STRING_COPY(gpu->health_jobs, entry->jobs);
        }
    }
}

char *drain_reason(const char *given, const char *user, struct error *err)
{
    enum { REASON_MAX_BYTES = 100 };
    if (!given || strlen(given) <= REASON_MAX_BYTES)
        return xasprintf("%s (%s)", given && *given ? given : "no reason given", user);
    error_set(err, ERROR_INVALID, "--reason is longer than %d bytes", REASON_MAX_BYTES);
    return NULL;
}

void fault_log_drain(struct fault_log *log, const char *uuid, const char *reason)
{
    string_copy(uuid ? entry_for(log, uuid)->drain : log->node_drain, DRAIN_REASON_SIZE, reason);
    log->unsaved = true;
}

bool fault_log_resume(struct fault_log *log, const char *uuid)
{
    struct fault_log_entry *entry = uuid ? entry_for(log, uuid) : NULL;
    char *drain = entry ? entry->drain : log->node_drain;
    if (!*drain && !fault_log_quarantines(entry))
        return false;
    *drain = '\0';
    if (entry) {
        entry->xid = 0;
        entry->ecc_excused = entry->ecc_errors;
        entry->remap_excused = entry->remap_failed;
    }
    log->unsaved = true;
    return true;
}

void fault_log_add_job(struct fault_log *log, const char *uuid, const char *job)
{
    struct fault_log_entry *entry = entry_for(log, uuid);
    AUTO_STRINGS struct strings noted = {0};
    strings_split(&noted, entry->jobs, ',');
    AUTO_FREE char *longer = xasprintf("%s%s%s", entry->jobs, *entry->jobs ? "," : "", job);
    if (strings_contain(&noted, job) || strlen(longer) >= sizeof entry->jobs)
        return;
    STRING_COPY(entry->jobs, longer);
    log->unsaved = true;
}
