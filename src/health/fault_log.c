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

/* NULL if the card has never been reviewed. */
static const struct fault_log_entry *fault_log_find(const struct fault_log *log, const char *uuid)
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

static bool has_fault(const struct fault_log_entry *entry)
{
    return entry->xid || entry->ecc_errors > entry->ecc_excused ||
           (entry->remap_failed && !entry->remap_excused);
}

static bool is_of_card(const struct fault_log_entry *entry, const char *uuid)
{
    return string_equal(entry->uuid, uuid) || (*uuid && string_equal(entry->card_uuid, uuid));
}

bool fault_log_quarantines(const struct fault_log *log, const char *uuid)
{
    for (size_t i = 0; i < log->count; i++) {
        if (is_of_card(&log->entries[i], uuid) && has_fault(&log->entries[i]))
            return true;
    }
    return false;
}

bool fault_log_is_fatal(const struct fault_log *log, const char *uuid)
{
    const struct fault_log_entry *entry = fault_log_find(log, uuid);
    return entry && entry->xid && xid_kind(entry->xid) == XID_FATAL;
}

static void clear_xids(struct fault_log *log, const char *uuid)
{
    for (struct fault_log_entry *entry = log->entries; entry < log->entries + log->count; entry++) {
        if (entry->xid && is_of_card(entry, uuid)) {
            entry->xid = 0;
            log->unsaved = true;
        }
    }
}

/* Where the driver gives a verdict, that decides what an ambiguous Xid means. */
static bool counts_against(const struct fault_log_rules *rules, const struct gpu *gpu, int64_t xid)
{
    for (size_t i = 0; i < rules->ignored_xid_count; i++) {
        if (rules->ignored_xids[i] == xid)
            return false;
    }
    return xid_kind(xid) == XID_FATAL ||
           (xid_kind(xid) == XID_AMBIGUOUS && gpu->recovery == RECOVERY_UNKNOWN);
}

static void blame(struct fault_log *log, struct fault_log_entry *entry, int64_t xid)
{
    if (entry->xid && xid_kind(entry->xid) >= xid_kind(xid))
        return;
    entry->xid = xid;
    log->unsaved = true;
}

/* An Xid that names no slice that we know is the whole card's. */
static void take_xid(struct fault_log *log, const struct gpu *gpu, const struct xid_event *event)
{
    bool is_of_slice = false;
    for (const struct mig_slice *slice = gpu->slices;
         slice && slice < gpu->slices + gpu->slice_count; slice++) {
        if (event->gpu_instance == UNKNOWN || event->gpu_instance != slice->gpu_instance ||
            (event->compute_instance != UNKNOWN &&
             event->compute_instance != slice->compute_instance))
            continue;
        struct fault_log_entry *entry = entry_for(log, slice->uuid);
        STRING_COPY(entry->card_uuid, gpu->uuid);
        blame(log, entry, event->xid);
        is_of_slice = true;
    }
    if (!is_of_slice)
        blame(log, entry_for(log, gpu->uuid), event->xid);
}

static void take_xids(struct fault_log *log, const struct fault_log_rules *rules,
                      const struct gpu *gpu)
{
    struct fault_log_entry *entry = entry_for(log, gpu->uuid);
    int64_t judged_stamp = entry->judged_stamp;
    if (gpu->faults.xid_count)
        entry->judged_stamp = MAX(judged_stamp, gpu->faults.xids[0].stamp);
    /* Only a reset brings a card back onto the bus. */
    if (entry->health == HEALTH_LOST && gpu->health == HEALTH_HEALTHY)
        clear_xids(log, gpu->uuid);
    for (int64_t i = gpu->faults.xid_count - 1; i >= 0; i--) {
        const struct xid_event *event = &gpu->faults.xids[i];
        if (event->stamp > judged_stamp && counts_against(rules, gpu, event->xid))
            take_xid(log, gpu, event);
    }
}

static void take_counts(struct fault_log_entry *entry, const struct faults *faults)
{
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

static void describe_fault(const struct fault_log_entry *entry, const struct fault_log_rules *rules,
                           char *reason)
{
    AUTO_TEXT struct text words = {0};
    if (entry->xid)
        text_addf(&words, "Xid %" PRId64 " (%s)", entry->xid, xid_meaning(entry->xid));
    else if (entry->remap_failed && !entry->remap_excused)
        text_add(&words, "row remapping has failed");
    else
        text_addf(&words, "%" PRId64 " uncorrectable ECC error%s", entry->ecc_errors,
                  plural(entry->ecc_errors));
    text_addf(&words, "; '%s resume %s' puts it back", rules->program,
              *entry->card_uuid ? entry->card_uuid : entry->uuid);
    string_copy(reason, HEALTH_REASON_SIZE, text_get(&words));
}

static const char *const recovery_reasons[] = {
    [RECOVERY_RESET] = "the driver asks for a reset of the card",
    [RECOVERY_REBOOT] = "the driver asks for a reboot of the host",
    [RECOVERY_DRAIN_P2P] = "the driver asks that all traffic between it and other cards be ended",
    [RECOVERY_DRAIN_AND_RESET] = "the driver asks for a reset of the card once its jobs have ended",
};

static const char *const fabric_reasons[] = {
    [FABRIC_STARTING] = "it has not joined the NVLink fabric, so CUDA cannot start on it",
    [FABRIC_FAILED] = "its NVLink fabric is unhealthy",
};

static const char *drain_of(const struct fault_log *log, const struct fault_log_entry *entry)
{
    return *entry->drain ? entry->drain : log->node_drain;
}

/* Applies stored faults, the driver's verdicts and drains to a card that answers. */
static void set_aside(const struct fault_log *log, const struct fault_log_entry *entry,
                      const struct fault_log_rules *rules, struct gpu *gpu)
{
    gpu->health = HEALTH_UNHEALTHY;
    if (has_fault(entry)) {
        describe_fault(entry, rules, gpu->health_reason);
    } else if (recovery_reasons[gpu->recovery]) {
        STRING_COPY(gpu->health_reason, recovery_reasons[gpu->recovery]);
    } else if (*drain_of(log, entry)) {
        gpu->health = HEALTH_DRAINED;
        STRING_COPY(gpu->health_reason, drain_of(log, entry));
    } else if (fabric_reasons[gpu->fabric] && !rules->ignores_fabric) {
        gpu->transient = true;
        STRING_COPY(gpu->health_reason, fabric_reasons[gpu->fabric]);
    } else {
        gpu->health = HEALTH_HEALTHY;
    }
    gpu->set_aside = gpu->health != HEALTH_HEALTHY;
}

static void set_slices_aside(const struct fault_log *log, const struct fault_log_rules *rules,
                             struct gpu *gpu)
{
    for (size_t i = 0; i < gpu->slice_count; i++) {
        const struct fault_log_entry *entry = fault_log_find(log, gpu->slices[i].uuid);
        if (entry && entry->xid)
            describe_fault(entry, rules, gpu->slices[i].fault);
    }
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
    return a->health == b->health && a->ecc_errors == b->ecc_errors &&
           a->remap_failed == b->remap_failed;
}

static void review_card(struct fault_log *log, const struct fault_log_rules *rules, struct gpu *gpu,
                        int64_t now_ms)
{
    take_xids(log, rules, gpu);
    struct fault_log_entry *entry = entry_for(log, gpu->uuid), before = *entry;
    take_counts(entry, &gpu->faults);
    if (gpu->health == HEALTH_HEALTHY)
        set_aside(log, entry, rules, gpu);
    record_verdict(entry, gpu->health, now_ms);
    log->unsaved = log->unsaved || !stores_alike(entry, &before);
    if (gpu->health != HEALTH_HEALTHY) {
        gpu->health_since_ms = entry->since_ms;
        STRING_COPY(gpu->health_jobs, entry->jobs);
    }
}

static void describe_release(const char *drain, char *reason, size_t size)
{
    snprintf(reason, size, "%.120s%sthe driver has been released", drain, *drain ? "; " : "");
}

void fault_log_review(struct fault_log *log, const struct fault_log_rules *rules, struct node *node,
                      int64_t now_ms)
{
    if (node->driver_state == DRIVER_RELEASED)
        describe_release(log->node_drain, node->driver_problem, sizeof node->driver_problem);
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        gpu_put_back(gpu);
        /* A driver that is down or released says nothing of its cards. */
        bool unread = node->driver_state != DRIVER_OK &&
                      (gpu->health == HEALTH_UNHEALTHY || gpu->health == HEALTH_DRAINED);
        if (*gpu->uuid && !unread)
            review_card(log, rules, gpu, now_ms);
        set_slices_aside(log, rules, gpu);

        const struct fault_log_entry *entry = fault_log_find(log, gpu->uuid);
        if (gpu->hangs)
            gpu->transient = !(entry && has_fault(entry)) && !recovery_reasons[gpu->recovery];
        if (node->driver_state == DRIVER_RELEASED)
            describe_release(entry ? drain_of(log, entry) : log->node_drain, gpu->health_reason,
                             sizeof gpu->health_reason);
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
    char *drain = uuid ? entry->drain : log->node_drain;
    bool takes_driver = log->released && (!uuid || !*log->node_drain);
    if (!*drain && !takes_driver && !(uuid && fault_log_quarantines(log, uuid)))
        return false;
    *drain = '\0';
    log->released = log->released && !takes_driver;
    if (entry) {
        clear_xids(log, uuid);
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
