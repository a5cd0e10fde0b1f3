/* scorer.h - a policy, as the engine calls it: the cost of putting a task in one place. */
#pragma once
#include "place/fit.h"

/* One task on one host. */
struct choice {
    const struct host *host;
    const struct task_group *group;
    const struct candidate *cards; /* `group->gpus` of them */
    int severed_nvlinks;           /* between its cards and those that stay idle */
};

struct scorer {
    /* Less is better. Only the order among the choices for one task matters. */
    double (*cost)(void *context, const struct choice *choice);
    void *context;
    bool spreads; /* shares of several cards go to the emptiest, not the fullest */
};

/* The card with the least memory free, a started one before an idle one; then the fullest host. */
struct scorer scorer_binpack(void);

/* The emptiest card, then the emptiest host. */
struct scorer scorer_spread(void);
