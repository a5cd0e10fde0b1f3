/* card.h - one card, read through NVML. This runs in the probe's child, and any call may hang. */
#pragma once
#include "base/error.h"
#include "inventory/gpu.h"
#include "probe/library.h"

/* What is kept from one reading to the next. Zero is a card of which nothing is known. */
struct card {
    struct nvml_device *device;
    bool described;   /* `facts` holds what lasts as long as the card does */
    bool redescribed; /* the last reading had to ask for those facts */
    bool joining_fabric;
    struct gpu facts; /* its lists stay empty */
    int failure;      /* the status that ended the last reading, if one did */

    uint8_t switch_lanes;
    uint8_t direct_lane_count;
    char direct_lanes[NVML_MOST_LINKS][32]; /* the bus id at the far end of each */
};

/* Fills in `gpu`, which is as gpu_init left it but for its index. A card that fails gets the health
 * and the reason that fit. */
void card_read(struct card *card, const struct library *library, struct gpu *gpu);

/* Sets the mode of a card that has just been read, and reads it back. */
MUST_USE int card_set_mode(const struct card *card, const struct library *library,
                           enum compute_mode mode, struct error *err);

/* The rest are the parts of a reading. */

/* Whether a query gave a value. A status that condemns the whole card is noted as its `failure`;
 * any other only leaves the value unknown. */
bool card_answered(struct card *card, int status);

/* Of a card or a slice. Gives the status, and leaves both numbers alone unless it is success. */
int device_read_memory(struct nvml_device *device, const struct library *library,
                       int64_t *total_mib, int64_t *used_mib);
