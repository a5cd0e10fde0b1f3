/* events.h - Xid events and memory errors, read through NVML. This runs in the probe's child.
 *
 * Fetching events costs one call a scan. The error counts cost several calls a card, so they are
 * read only for a card that is new or has had an event, and otherwise every few seconds. */
#pragma once
#include "inventory/node.h"
#include "probe/card.h"

/* Zero is a monitor that watches nothing yet. */
struct event_monitor {
    struct nvml_event_set *set;
    struct watched_card *cards; /* one for each card that has ever answered */
    size_t card_count;
    int64_t last_stamp;
};

/* Call for each card that has just been read and is healthy. */
void event_monitor_watch(struct event_monitor *monitor, const struct library *library,
                         const struct card *card);

/* Takes the events that have come, and fills in the `faults` of each card. */
void event_monitor_report(struct event_monitor *monitor, const struct library *library,
                          struct node *node);

/* Before NVML is shut down. */
void event_monitor_clear(struct event_monitor *monitor, const struct library *library);
