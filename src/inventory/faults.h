/* faults.h - the faults that the driver has reported for a card. src/health interprets them. */
#pragma once
#include <stdint.h>

#include "base/units.h"

#define FAULTS_MAX_XIDS 16

struct xid_event {
    int64_t xid;
    int64_t stamp; /* greater for each later event until the host restarts; not a time */
    int gpu_instance, compute_instance; /* of the MIG slice that it came from, or UNKNOWN */
};

/* A count that the card does not report is UNKNOWN. */
struct faults {
    /* The latest event of each Xid number and slice since the probe started, newest first, so that
     * a flood of one Xid cannot push out another. */
    struct xid_event xids[FAULTS_MAX_XIDS];
    int64_t xid_count;

    int64_t ecc_corrected, ecc_uncorrected; /* since the card was last reset */
    int64_t remap_pending, remap_failed;    /* of memory rows, or on older cards pages; 0 or 1 */
};

struct faults faults_unknown(void);

/* `event` must be the newest. */
void faults_add_xid(struct faults *faults, struct xid_event event);

/* UNKNOWN if there has been none. */
static inline int64_t faults_last_xid(const struct faults *faults)
{
    return faults->xid_count ? faults->xids[0].xid : UNKNOWN;
}
