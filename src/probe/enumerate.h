/* enumerate.h - the child's work: the driver and all its cards, read through NVML. Any call may
 * hang, so each step is first marked in the progress that the parent watches. */
#pragma once
#include "probe/card.h"
#include "probe/events.h"
#include "probe/wire.h"

/* Start with `simulated` and `progress` set, and the rest zero. */
struct enumerator {
    bool simulated;
    struct progress *progress;
    bool metered; /* may change between readings */

    struct library library;
    bool started;       /* NVML has been initialised */
    bool needs_restart; /* see struct answer */
    uint64_t edition;
    struct card *cards;
    size_t card_count;
    struct link *links; /* row N holds card N's links to the cards before it */
    struct event_monitor monitor;
};

/* Always gives a node. Its name is empty, and on a real host so is all that sysfs_read_host knows.
 * A skipped card is as gpu_init makes it. */
struct node *enumerator_scan(struct enumerator *nvml, uint64_t skipped);

/* `node` is the reading that was just taken. */
MUST_USE int enumerator_set_mode(struct enumerator *nvml, const struct node *node, const char *uuid,
                                 enum compute_mode mode, struct error *err);

void enumerator_clear(struct enumerator *nvml);
