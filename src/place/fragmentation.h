/* fragmentation.h - how much of a gap, the free part of a card, future requests will use. */
#pragma once
#include "place/workload.h"

struct prospect {
    float fill;               /* what will still be granted, in cards of the pool's mean size */
    float cpu_milli, ram_mib; /* needed by the jobs that fill the gap */
};

/* For cards of `size_mib`, which may be UNKNOWN and is `relative_size` times the pool's mean.
 * Copies what it needs of the workload. Unless `thorough` it rounds, and takes microseconds. */
struct fragmentation *fragmentation_new(const struct workload *workload, int64_t size_mib,
                                        double relative_size, bool thorough);
void fragmentation_free(struct fragmentation *gaps);

/* Call for each such card that holds shares, since gaps compete for future requests. */
void fragmentation_add_rival(struct fragmentation *gaps, int memory_milli, int compute_milli);

/* Then call this once. `future` is the demand still to come, relative to that in the workload.
 * `churn` runs from 0, while the pool only fills, to 1, when jobs leave as fast as they come. */
void fragmentation_settle(struct fragmentation *gaps, double future, double churn);

/* The prospect of a card that holds shares and has this much free. Computed on first use. */
struct prospect fragmentation_started(struct fragmentation *gaps, int memory_milli,
                                      int compute_milli);

/* The prospect of an idle card. */
struct prospect fragmentation_idle(struct fragmentation *gaps);
