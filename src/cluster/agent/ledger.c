#include "cluster/agent/ledger.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"

#define HEAD_NAMESPACE "ledger"
#define NUMBERS_UNSYNCED 500

static char *entries_namespace(const struct ledger *ledger)
{
    return xasprintf("ledger %s", ledger->cluster_id.text);
}

int ledger_open(struct ledger *ledger, struct store *store, const char *cluster_id,
                struct error *err)
{
    *ledger = (struct ledger){.store = store};
    STRING_COPY(ledger->cluster_id.text, cluster_id);
    AUTO_TEXT struct text head = {0};
    if (store_kv_get(store, HEAD_NAMESPACE, cluster_id, &head, err) < 0)
        return -1;
    char *rest = NULL;
    ledger->seen.time_ms = strtoll(text_get(&head), &rest, 10);
    ledger->seen.last_number = strtoll(rest, &rest, 10);
    ledger->added = strtoll(rest, NULL, 10);
    return 0;
}

static int store_head(const struct ledger *ledger, struct error *err)
{
    AUTO_FREE char *head = xasprintf("%" PRId64 " %" PRId64 " %" PRId64, ledger->seen.time_ms,
                                     ledger->seen.last_number, ledger->added);
    return store_kv_put(ledger->store, HEAD_NAMESPACE, ledger->cluster_id.text, head, err);
}

void ledger_note_stamp(struct ledger *ledger, struct cluster_stamp stamp)
{
    if (!ledger->store || stamp.time_ms <= ledger->seen.time_ms)
        return;
    /* A restored database has a lower number, until it has left some out. */
    stamp.last_number = MAX(stamp.last_number, ledger->seen.last_number);
    /* The controller leaves out enough numbers to cover what a power cut here may lose. */
    if (stamp.last_number / NUMBERS_UNSYNCED != ledger->seen.last_number / NUMBERS_UNSYNCED)
        store_want_sync(ledger->store);
    ledger->seen = stamp;
    /* A launch's receipt has its stamp too, so a failure here loses no evidence of a start. */
    IGNORE(store_head(ledger, NULL));
}

int ledger_add(struct ledger *ledger, const struct node_status *end, struct error *err)
{
    if (!ledger->store || !end->began)
        return 0;
    AUTO_JSON json_t *json = node_status_to_json(end);
    json_object_set_new(json, "acknowledged", json_integer(ledger->seen.time_ms));
    AUTO_FREE char *text = json_compact(json), *namespace = entries_namespace(ledger);
    AUTO_FREE char *slot = xasprintf("%" PRId64, ledger->added % LEDGER_ENTRIES);
    /* The count goes first, so that a crash in between overwrites no recent entry. */
    ledger->added++;
    return store_head(ledger, err) < 0 ? -1
                                       : store_kv_put(ledger->store, namespace, slot, text, err);
}

struct reading {
    int64_t after_ms, oldest_ms;
    struct node_status **statuses;
    size_t *count;
    bool damaged;
};

static void read_entry(const char *slot, const char *text, void *context)
{
    (void)slot;
    struct reading *reading = context;
    AUTO_JSON json_t *json = json_loads(text, 0, NULL);
    int64_t acknowledged_ms = json_get_integer(json, "acknowledged", 0);
    reading->damaged = reading->damaged || !json;
    reading->oldest_ms = MIN(reading->oldest_ms, acknowledged_ms);
    if (acknowledged_ms > reading->after_ms)
        node_status_from_json(ARRAY_PUSH(*reading->statuses, *reading->count), json);
}

bool ledger_read(const struct ledger *ledger, int64_t after_ms, struct node_status **statuses,
                 size_t *count)
{
    AUTO_FREE char *namespace = entries_namespace(ledger);
    struct reading reading = {after_ms, INT64_MAX, statuses, count, .damaged = false};
    return store_kv_each(ledger->store, namespace, read_entry, &reading, NULL) == 0 &&
           !reading.damaged && (ledger->added <= LEDGER_ENTRIES || reading.oldest_ms <= after_ms);
}
