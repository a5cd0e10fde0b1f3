/* explain.h - why a request does not fit, in words that name the card and the number. */
#pragma once
#include "base/text.h"
#include "place/pool.h"

/* Whether the request would fit with no job, outside process or pool_withhold in its way. An
 * unhealthy card counts only while its driver is down, since the card itself may then be fine. If
 * not, adds why to `reason` unless that is NULL: a summary, then an indented line a card. */
bool place_could_ever(const struct pool *pool, const struct request *request, struct text *reason);

/* Adds one line on what the request waits for, naming the flag that overrides outside processes. */
void place_explain_wait(const struct pool *pool, const struct request *request,
                        struct text *reason);

enum unit_fit {
    UNIT_FITS,
    UNIT_BUSY,     /* the unit suits the request, but is not free */
    UNIT_UNSUITED, /* the unit cannot serve the request even when free */
};

struct verdict {
    const struct node *node;
    const struct gpu *gpu;
    const struct mig_slice *slice; /* NULL for a card */
    enum unit_fit fit;
    char label[160]; /* "GPU 2 (NVIDIA L40S)" */
    char words[512]; /* "held by job 12", "has 24564 MiB, less than the 40960 MiB asked for" */
};

/* One verdict for each unit, and for each card that has no units. With several groups, gives the
 * most favourable verdict. The caller frees the array. */
struct verdict *place_verdicts(const struct pool *pool, const struct request *request,
                               size_t *count);

/* Adds a few words on why `grant`, which place has just made, was the choice: for --dry-run. */
void place_explain_choice(const struct pool *pool, const struct request *request,
                          const struct grant *grant, struct text *reason);
