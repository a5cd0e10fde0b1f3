/* fragmentation.h - what the free part of a card can be expected to come to, if requests go on as
 * before. */
#pragma once
#include "place/workload.h"

struct prospect {
    float fill;               /* what will yet be handed out, in cards of the pool's mean size */
    float cpu_milli, ram_mib; /* that the jobs which fill it will need */
};

/* For cards of `size_mib`, which may be UNKNOWN, and is `relative_size` times the pool's mean. It
 * copies what it needs of the mix. Unless `thorough` it rounds, and takes microseconds. */
struct fragmentation *fragmentation_new(const struct workload *workload, int64_t size_mib,
                                        double relative_size, bool thorough);
void fragmentation_free(struct fragmentation *gaps);

/* Call for each such card that holds shares, since its gap vies with the others for what comes. */
void fragmentation_add_rival(struct fragmentation *gaps, int memory_milli, int compute_milli);

/* Then call this once. `future` is the demand still to come, against that in the mix. `churn` is
 * from 0, while the pool only fills, to 1, when jobs leave as fast as they come. */
void fragmentation_settle(struct fragmentation *gaps, double future, double churn);

/* Of a card that holds shares, and has this much free. Worked out when first asked for. */
struct prospect fragmentation_started(struct fragmentation *gaps, int memory_milli,
                                      int compute_milli);

/* Of a card that holds nothing. */
struct prospect fragmentation_idle(struct fragmentation *gaps);
