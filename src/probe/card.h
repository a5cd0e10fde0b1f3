/* card.h - one card, read through NVML. This runs in the probe's child, and any call may hang. */
#pragma once
#include "base/error.h"
#include "inventory/gpu.h"
#include "probe/library.h"
#include "probe/needs.h"

/* A card's processes as they were last listed. */
struct listing {
    struct gpu_process *processes;
    size_t count;
    bool has_mps;
    int64_t made_ms; /* by clock_steady_ms; 0 if there is none */
    uint64_t memory; /* a digest of the memory that was in use just before */
    uint64_t lives;  /* a digest of which of its pids could be found */
};

/* What is kept from one scan to the next. Zero is a card of which nothing is known. */
struct card {
    struct nvml_device *device;
    bool described;   /* `facts` holds the card's static facts */
    bool redescribed; /* the last scan had to read those facts */
    bool reports_fabric, reports_recovery;
    struct gpu facts; /* its lists stay empty */
    int failure;      /* the NVML status that ended the last scan, if any */

    struct listing listing;
    uint64_t
        memory; /* a digest of the bytes in use on it and its slices, or 0 if they are unknown */

    uint8_t switch_lanes, dead_lanes;
    uint8_t direct_lane_count;
    char direct_lanes[NVML_MOST_LINKS][32]; /* the bus id at the far end of each */
};

/* What one scan knows and asks as it goes through the cards. */
struct card_scan {
    enum process_need processes;
    bool relists;            /* this card's processes, in any case */
    bool has_renewed_a_list; /* for its age alone, which is done for one card in a scan */
    const char *driver_version;
    bool has_nvswitch, has_mps;
};

/* Fills in `gpu`, fresh from gpu_init except for its index. A failure sets its health. */
void card_read(struct card *card, const struct library *library, struct card_scan *scan,
               struct gpu *gpu);

/* Sets the mode of a card that has just been read, and reads it back. */
MUST_USE int card_set_mode(const struct card *card, const struct library *library,
                           enum compute_mode mode, struct error *err);

/* The rest are helpers for the steps of a scan. */

/* Whether a query gave a value. A status that means the whole card has failed is saved as its
 * `failure`; any other only leaves the value unknown. */
bool card_answered(struct card *card, int status);

struct device_memory {
    int status;
    int64_t total_mib, reserved_mib, used_mib; /* each may be UNKNOWN */
};

/* Reads the card or one of its slices, and adds what is in use there to the card's digest. */
struct device_memory card_read_memory(struct card *card, const struct library *library,
                                      struct nvml_device *device);

/* A MIG instance's id as the driver gives it, or UNKNOWN for none. */
static inline int instance_of(uint32_t id)
{
    return id > INT32_MAX ? UNKNOWN : (int)id;
}
