/* explain.h - why a request does not fit, in words that name the card and the number. */
#pragma once
#include "base/text.h"
#include "place/pool.h"

/* Whether the request would fit if no job, outsider or pool_withhold were in its way. A card that
 * is not healthy counts only while its node's driver is down, since that says nothing of the card.
 * If not, and `reason` is not NULL, adds why: a line that sums it up, then one for each card that
 * matters, each after "\n  ". */
bool place_could_ever(const struct pool *pool, const struct request *request, struct text *reason);

/* Adds one line on what a request that does not fit now is waiting for. It names the flag that
 * overrides outsiders if they are in the way. */
void place_explain_wait(const struct pool *pool, const struct request *request,
                        struct text *reason);

enum unit_fit {
    UNIT_FITS,
    UNIT_BUSY,     /* it suits the request, but not now */
    UNIT_UNSUITED, /* it never could, as it is */
};

struct verdict {
    const struct node *node;
    const struct gpu *gpu;
    const struct mig_slice *slice; /* NULL for a card */
    enum unit_fit fit;
    char label[160]; /* "GPU 2 (NVIDIA L40S)" */
    char words[512]; /* "held by job 12", "has 24564 MiB, less than the 40960 MiB asked for" */
};

/* One verdict for each unit, and for each card that offers none; with several groups, the kindest.
 * The caller frees the array. */
struct verdict *place_verdicts(const struct pool *pool, const struct request *request,
                               size_t *count);

/* Adds a few words on why `grant`, which place has just made, was the choice: for --dry-run. */
void place_explain_choice(const struct pool *pool, const struct request *request,
                          const struct grant *grant, struct text *reason);
