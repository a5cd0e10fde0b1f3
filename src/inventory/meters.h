/* meters.h - a card's load, and the limits that it is measured against.
 *
 * These cost a dozen more queries a card and change all the time, so a plain scan leaves them all
 * UNKNOWN. A meter that the card does not report is UNKNOWN too. */
#pragma once
#include <stdint.h>

#include "base/units.h"

struct meters {
    int64_t gpu_percent, memory_percent, encoder_percent, decoder_percent; /* of time busy */
    int64_t temperature_c;
    int64_t power_mw, power_limit_mw;
    int64_t bar1_used_mib, bar1_mib;
    int64_t l1_corrections, l2_corrections,
        memory_corrections; /* by ECC, since the driver loaded */
    int64_t sm_clock_mhz, memory_clock_mhz;
    int64_t max_core_clock_mhz, max_memory_clock_mhz;
    int64_t pcie_generation, pcie_lanes;      /* the most that card and slot allow */
    int64_t display_attached, persistence_on; /* 0 or 1 */
};

struct meters meters_unknown(void);

/* Rounded down. Keeps UNKNOWN. */
static inline int64_t watts_of(int64_t milliwatts)
{
    return milliwatts == UNKNOWN ? UNKNOWN : milliwatts / 1000;
}
