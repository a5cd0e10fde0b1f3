/* scorer.h - a policy, as the engine calls it: the cost of putting a task in one place. */
#pragma once
#include "place/fit.h"
#include "place/place.h"

/* One task on one host. */
struct choice {
    const struct host *host;
    const struct task_group *group;
    const struct candidate *cards; /* `group->gpus` of them */
    int severed_nvlinks;           /* between its cards and those that stay idle */
};

#define SCORER_FICKLE UINT64_MAX

struct scorer {
    /* Less is better. Only the order among the choices for one task matters. */
    double (*cost)(void *context, const struct choice *choice);
    void *context;
    /* Costs are cached while this number and the host are unchanged. Use SCORER_FICKLE if they
     * depend on anything else, even on which of two equivalent hosts is asked. */
    uint64_t edition;
    bool spreads; /* shares of several cards go to the emptiest, not the fullest */
};

/* The card with the least memory free, a started one before an idle one; then the fullest host. */
struct scorer scorer_binpack(void);

/* The built-in policy that the request names. It lasts until the pool's next placement. */
struct scorer scorer_for(struct pool *pool, const struct workload *workload,
                         const struct request *request);

/* As place, but under any policy. If not `may_index` it scores every host, with the same result. */
bool place_with(struct pool *pool, const struct scorer *scorer, bool may_index,
                const struct request *request, struct grant *grant);
