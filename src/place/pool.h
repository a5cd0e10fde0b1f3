/* pool.h - the nodes that jobs may be placed on, and what is taken on each.
 *
 * A unit is what can be granted: a MIG slice, or a card with MIG off. Calls name a unit by host and
 * UUID, and ignore a unit that the pool lacks, since a card can vanish under a running job. */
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

/* A copy with the same nodes, charges and marks, for trial placements. */
struct pool *pool_copy(const struct pool *pool);

/* `node` must outlive the pool and not change. A card's compute mode is taken to be the one that it
 * has when no job holds it. Among equals, the node added first is chosen. */
void pool_add_node(struct pool *pool, const struct node *node);

/* Adds the names of its hosts. */
void pool_list_hosts(const struct pool *pool, struct strings *names);

/* Charges `grant`, whether or not it fits, or releases it. `holder` identifies the grant, and names
 * it in reasons ("job 12"); it is borrowed until the release. */
void pool_charge(struct pool *pool, const struct grant *grant, const char *holder);
void pool_release(struct pool *pool, const struct grant *grant, const char *holder);

/* Records what processes outside gpulot use of a unit. Their memory is not given to shares. A
 * `blocker`, such as "pid 4242 (python, 18432 MiB, for 2h3m)", also keeps whole-card requests off;
 * it is copied, and may be NULL. A request with `ignore_outsiders` ignores both. */
void pool_set_outsiders(struct pool *pool, const char *host, const char *uuid, int64_t memory_mib,
                        const char *blocker);

/* Keeps every request off a unit, or off a card's slices. Copies `reason`: "reserved for job 7". */
void pool_withhold(struct pool *pool, const char *host, const char *uuid, const char *reason);

/* The same for every unit but those of `grant`. */
void pool_withhold_others(struct pool *pool, const struct grant *grant, const char *reason);

/* Keeps every request off a host for now: "is drained: a new disk". The text is borrowed. */
void pool_close(struct pool *pool, const char *name, const char *reason);

/* How long a unit is withheld, or a host closed. In rising order. */
enum withhold_term {
    WITHHELD_BRIEFLY,      /* for a moment, as while a compute mode is restored */
    WITHHELD_UNTIL_TURN,   /* until the jobs of another manager end, with which we take turns */
    WITHHELD_INDEFINITELY, /* as the two calls above have it */
};

/* As those two calls. A unit that is already withheld for longer stays so. */
void pool_withhold_for(struct pool *pool, const char *host, const char *uuid, const char *reason,
                       enum withhold_term term);
void pool_close_for(struct pool *pool, const char *name, const char *reason,
                    enum withhold_term term);

/* Ends whatever is withheld or closed for at most `term`. Outside processes count as withholding
 * indefinitely. Returns whether there was any. */
bool pool_lift(struct pool *pool, enum withhold_term term);

/* Says that this card's compute mode cannot be changed, and why. The text is copied. */
void pool_lock_mode(struct pool *pool, const char *host, const char *uuid, const char *reason);

/* What the calls above have set on one unit. The strings may be NULL. */
struct unit_marks {
    const char *uuid;
    int64_t outside_mib;
    const char *blocker, *withheld, *mode_lock;
    enum withhold_term term;
};

/* Visits each unit that has any mark. */
void pool_each_mark(const struct pool *pool,
                    void (*visit)(const struct unit_marks *marks, void *context), void *context);

/* Restricts the pool to `grant`, for a nested job: only its units, and of a share only that much,
 * all of which goes to a whole-card request. CPUs and RAM shrink to the grant's, if it has any. */
void pool_confine(struct pool *pool, const struct grant *grant);

/* What no grant holds. Negative if the host is over-committed; INT64_MAX if its size is unknown. */
int64_t pool_free_cpu_milli(const struct pool *pool, const char *host);
int64_t pool_free_ram_mib(const struct pool *pool, const char *host);
