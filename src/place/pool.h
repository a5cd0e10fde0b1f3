/* pool.h - the nodes that jobs may be placed on, and what is taken on each.
 *
 * A unit is what can be granted: a card, or a MIG slice. A card with MIG on is never one. Calls
 * name a unit by its host and its UUID, and ignore one that the pool lacks, since a card can vanish
 * under a running job. */
#pragma once
#include "request/grant.h"
#include "request/request.h"

struct pool;

struct pool *pool_new(void);
void pool_free(struct pool *pool);

static inline void pool_cleanup(struct pool **pool)
{
    pool_free(*pool);
}
#define AUTO_POOL AUTO(pool_cleanup)

/* The same nodes, charges and marks, to try things on. */
struct pool *pool_copy(const struct pool *pool);

/* `node` must outlive the pool and not change. A card's compute mode is taken to be the one that it
 * has when no job holds it. Among equals, the node added first is chosen. */
void pool_add_node(struct pool *pool, const struct node *node);

/* Takes what `grant` holds, whether or not it fits, or gives it back. `holder` names it in reasons
 * ("job 12") and tells it from other grants; it is borrowed until the release. */
void pool_charge(struct pool *pool, const struct grant *grant, const char *holder);
void pool_release(struct pool *pool, const struct grant *grant, const char *holder);

/* What processes outside gpulot have on a unit. Their memory is not given to shares. `blocker`,
 * unless NULL, also keeps whole-card requests off, and says who it is: "pid 4242 (python, 18432
 * MiB, for 2h3m)". A request with `ignore_outsiders` heeds neither. The text is copied. */
void pool_set_outsiders(struct pool *pool, const char *host, const char *uuid, int64_t memory_mib,
                        const char *blocker);

/* Keeps every request off a unit for now, or off all slices of a card: "reserved for job 7". The
 * text is copied. */
void pool_withhold(struct pool *pool, const char *host, const char *uuid, const char *reason);

/* Keeps every request off a host for now: "is drained: a new disk". The text is borrowed. */
void pool_close(struct pool *pool, const char *name, const char *reason);

/* Says that this card's compute mode cannot be changed, and why. The text is copied. */
void pool_lock_mode(struct pool *pool, const char *host, const char *uuid, const char *reason);

/* What the calls above have said of one unit. The strings may be NULL. */
struct unit_marks {
    const char *uuid;
    int64_t outside_mib;
    const char *blocker, *withheld, *mode_lock;
};

/* Visits each unit of which anything has been said. */
void pool_each_mark(const struct pool *pool,
                    void (*visit)(const struct unit_marks *marks, void *context), void *context);

/* Makes the pool what a job inside `grant` may draw on: only its units, and of a share only that
 * much, which a request for a whole card then gets all of. CPUs and RAM narrow to the grant's where
 * it has any. */
void pool_confine(struct pool *pool, const struct grant *grant);

/* What no grant holds. Negative if the host is over-committed; INT64_MAX if its size is unknown. */
int64_t pool_free_cpu_milli(const struct pool *pool, const char *host);
int64_t pool_free_ram_mib(const struct pool *pool, const char *host);
