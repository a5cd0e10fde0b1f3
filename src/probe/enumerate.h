/* enumerate.h - scans the driver and all its cards through NVML, in the probe's child. Any call may
 * hang, so each step is first recorded in `progress`, which the parent watches. */
#pragma once
#include "probe/card.h"
#include "probe/events.h"
#include "probe/wire.h"

/* Start with `simulated` and `progress` set, and the rest zero. */
struct enumerator {
    bool simulated;
    struct progress *progress;

    struct library library;
    bool started;                 /* NVML has been initialised */
    bool needs_restart, outdated; /* see struct answer */
    bool has_nvswitch;
    uint64_t edition;
    struct card *cards;
    size_t card_count;
    struct link *links; /* row N holds card N's links to the cards before it */
    struct event_monitor monitor;
};

/* Always returns a node. Its name is empty, as on a real host are the fields of sysfs_read_host. A
 * skipped card is as gpu_init makes it. */
struct node *enumerator_scan(struct enumerator *nvml, const struct probe_request *request);

/* `node` is the scan that was just taken. */
MUST_USE int enumerator_set_mode(struct enumerator *nvml, const struct node *node, const char *uuid,
                                 enum compute_mode mode, struct error *err);

void enumerator_clear(struct enumerator *nvml);
