/* spread.h - divides a job among the fewest hosts that can hold it, as evenly as they allow. Pure.
 */
#pragma once
#include "batch/diagnostics.h"
#include "batch/resources.h"

/* What one host has for the job when it is idle. A number that is not known is UNKNOWN. */
struct batch_capacity {
    const char *name;
    bool required;
    int64_t cpus, gpus, ram_mib;
};

/* Replaces the chunks with those of the demand, which keep the first one's properties and needs.
 * If the job fits no number of `hosts`, or there are none, it is divided evenly among its least
 * number, and the daemon is left to refuse it. */
MUST_USE int batch_spread(struct batch_resources *resources, const struct batch_capacity *hosts,
                          size_t host_count, struct batch_diagnostics *diags);

/* Deals `total` among `count` places so that each gets at least 1 and at most its cap, and the rest
 * is as even as can be. Earlier places get the odd ones. False if that cannot be done. */
bool batch_deal(int64_t total, const int64_t *caps, size_t count, int64_t *shares);
