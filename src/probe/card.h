/* card.h - one card, read through NVML. This runs in the probe's child, and any call may hang. */
#pragma once
#include "base/error.h"
#include "inventory/gpu.h"
#include "probe/library.h"

/* What is kept from one scan to the next. Zero is a card of which nothing is known. */
struct card {
    struct nvml_device *device;
    bool described;   /* `facts` holds the card's static facts */
    bool redescribed; /* the last scan had to read those facts */
    bool joining_fabric;
    struct gpu facts; /* its lists stay empty */
    int failure;      /* the NVML status that ended the last scan, if any */

    uint8_t switch_lanes;
    uint8_t direct_lane_count;
    char direct_lanes[NVML_MOST_LINKS][32]; /* the bus id at the far end of each */
};

/* Fills in `gpu`, fresh from gpu_init except for its index. A failure sets its health. */
void card_read(struct card *card, const struct library *library, struct gpu *gpu);

/* Sets the mode of a card that has just been read, and reads it back. */
MUST_USE int card_set_mode(const struct card *card, const struct library *library,
                           enum compute_mode mode, struct error *err);

/* The rest are helpers for the steps of a scan. */

/* Whether a query gave a value. A status that means the whole card has failed is saved as its
 * `failure`; any other only leaves the value unknown. */
bool card_answered(struct card *card, int status);

/* Reads a card or a slice, and returns the NVML status. Sets the numbers only on success. */
int device_read_memory(struct nvml_device *device, const struct library *library,
                       int64_t *total_mib, int64_t *used_mib);
