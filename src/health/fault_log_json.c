/* The fault log as it is stored. Keys may be added within a version. */
#include "base/alloc.h"
#include "base/text.h"
#include "health/fault_log.h"

#define FAULT_LOG_VERSION 1

static json_t *entry_to_json(const struct fault_log_entry *entry)
{
    return json_pack("{so so ss sI ss so sI sI sI sb sb}", "uuid", json_from_bytes(entry->uuid),
                     "card", json_nonempty(entry->card_uuid), "health", health_name(entry->health),
                     "since_ms", (json_int_t)entry->since_ms, "jobs", entry->jobs, "drain",
                     json_nonempty(entry->drain), "xid", (json_int_t)entry->xid, "ecc_errors",
                     (json_int_t)entry->ecc_errors, "ecc_excused", (json_int_t)entry->ecc_excused,
                     "remap_failed", entry->remap_failed, "remap_excused", entry->remap_excused);
}

json_t *fault_log_to_json(const struct fault_log *log, const char *boot)
{
    json_t *cards = json_array();
    for (size_t i = 0; i < log->count; i++) {
        const struct fault_log_entry *entry = &log->entries[i];
        if (entry->health != HEALTH_HEALTHY || *entry->drain || entry->xid || entry->ecc_errors ||
            entry->remap_failed)
            json_array_append_new(cards, entry_to_json(entry));
    }
    return json_pack("{si ss so sb so}", "version", FAULT_LOG_VERSION, "boot", boot, "drain",
                     json_nonempty(log->node_drain), "released", log->released, "cards", cards);
}

static void entry_from_json(struct fault_log_entry *entry, const json_t *json, bool same_boot)
{
    JSON_COPY_BYTES(entry->uuid, json, "uuid");
    JSON_COPY_BYTES(entry->card_uuid, json, "card");
    JSON_COPY_BYTES(entry->drain, json, "drain");
    STRING_COPY(entry->jobs, json_get_string(json, "jobs", ""));
    for (enum health health = HEALTH_HEALTHY; health <= HEALTH_DRAINED; health++) {
        if (string_equal(health_name(health), json_get_string(json, "health", "")))
            entry->health = health;
    }
    entry->since_ms = json_get_integer(json, "since_ms", UNKNOWN);
    entry->remap_failed = json_get_bool(json, "remap_failed");
    entry->remap_excused = json_get_bool(json, "remap_excused");
    if (!same_boot)
        return;
    entry->xid = json_get_integer(json, "xid", 0);
    entry->ecc_errors = json_get_integer(json, "ecc_errors", 0);
    entry->ecc_excused = json_get_integer(json, "ecc_excused", 0);
}

int fault_log_from_json(struct fault_log *log, const json_t *json, const char *boot,
                        struct error *err)
{
    const json_t *cards = json_object_get(json, "cards");
    if (json_get_integer(json, "version", 0) != FAULT_LOG_VERSION || !json_is_array(cards))
        return error_set(err, ERROR_INVALID, "not a record of health that this release can read");
    bool same_boot = string_equal(json_get_string(json, "boot", ""), boot);
    JSON_COPY_BYTES(log->node_drain, json, "drain");
    log->released = json_get_bool(json, "released");
    for (size_t i = 0; i < json_array_size(cards); i++)
        entry_from_json(ARRAY_PUSH(log->entries, log->count), json_array_get(cards, i), same_boot);
    return 0;
}
