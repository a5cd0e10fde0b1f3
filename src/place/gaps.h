/* gaps.h - what the free part of a card can be expected to come to, if requests go on as before. */
#pragma once
#include "place/mix.h"

struct prospect {
    float fill;               /* what will yet be handed out, in cards of the pool's mean size */
    float cpu_milli, ram_mib; /* that the jobs which fill it will need */
};

/* For cards of `size_mib`, which may be UNKNOWN, and is `relative_size` times the pool's mean. It
 * copies what it needs of the mix. Unless `thorough` it rounds, and takes microseconds. */
struct gaps *gaps_new(const struct mix *mix, int64_t size_mib, double relative_size, bool thorough);
void gaps_free(struct gaps *gaps);

/* Call for each such card that holds shares, since its gap vies with the others for what comes. */
void gaps_add_rival(struct gaps *gaps, int memory_milli, int compute_milli);

/* Then call this once. `future` is the demand still to come, against that in the mix. `churn` is
 * from 0, while the pool only fills, to 1, when jobs leave as fast as they come. */
void gaps_settle(struct gaps *gaps, double future, double churn);

/* Of a card that holds shares, and has this much free. Worked out when first asked for. */
struct prospect gaps_started(struct gaps *gaps, int memory_milli, int compute_milli);

/* Of a card that holds nothing. */
struct prospect gaps_idle(struct gaps *gaps);
