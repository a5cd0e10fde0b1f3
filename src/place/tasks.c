#include "place/tasks.h"

#include "base/alloc.h"
#include "place/partial.h"

/* A host's rank for the group's next task. Only the host that took the last task changes. */
struct bid {
    struct rank rank;
    bool fits;
};

static struct bid bid_of(const struct partial *partial, struct ask *ask,
                         const struct scorer *scorer, size_t place)
{
    const struct host *host = partial_host(partial, ask->group, place);
    struct host_candidate result;
    if (!host || !host_candidate_make(ask, scorer, host, &result))
        return (struct bid){0};
    return (struct bid){result.rank, true};
}

static void collect_bids(const struct partial *partial, struct ask *ask,
                         const struct scorer *scorer, struct bid *bids)
{
    const struct task_group *group = ask->group;
    for (size_t i = 0; i < partial->pool->host_count; i++) {
        bids[i] = bid_of(partial, ask, scorer, i);
        if (bids[i].fits && group->arrangement == TASKS_ON_ONE_HOST)
            bids[i].fits = partial_host_room(ask, partial_host(partial, group, i)) >= group->count;
    }
}

static const struct bid *best_bid(const struct bid *bids, size_t count)
{
    const struct bid *best = NULL;
    for (const struct bid *bid = bids; bid < bids + count; bid++) {
        if (bid->fits && (!best || rank_compare(&bid->rank, &best->rank) < 0))
            best = bid;
    }
    return best;
}

/* Of the models that have room for the whole group, the one where the first task ranks best. */
static int choose_model(const struct partial *partial, struct ask ask, const struct scorer *scorer,
                        struct bid *bids)
{
    int chosen = UNKNOWN;
    struct rank chosen_rank = {0};
    for (ask.model = 0; ask.model < (int)partial->pool->kind_count; ask.model++) {
        if (partial->pool->kinds[ask.model].model != ask.model ||
            partial_room(partial, &ask) < ask.group->count)
            continue;
        collect_bids(partial, &ask, scorer, bids);
        const struct bid *best = best_bid(bids, partial->pool->host_count);
        if (best && (chosen == UNKNOWN || rank_compare(&best->rank, &chosen_rank) < 0)) {
            chosen = ask.model;
            chosen_rank = best->rank;
        }
    }
    return chosen;
}

static bool place_group(struct partial *partial, const struct task_group *group,
                        const struct scorer *scorer)
{
    size_t host_count = partial->pool->host_count;
    struct ask ask = ask_make(partial->pool, partial->request, group);
    AUTO_FREE struct bid *bids = xcalloc(host_count, sizeof *bids);
    if (group->cards.same_model && group->count > 1) {
        ask.model = choose_model(partial, ask, scorer, bids);
        if (ask.model == UNKNOWN)
            return false;
    }
    collect_bids(partial, &ask, scorer, bids);

    const struct bid *best = NULL;
    for (int task = 0; task < group->count; task++) {
        if (!best || group->arrangement != TASKS_ON_ONE_HOST)
            best = best_bid(bids, host_count);
        if (!best)
            return false;
        size_t place = (size_t)(best - bids);
        const struct host *host = partial_host(partial, group, place);
        struct host_candidate result;
        if (!host_candidate_make(&ask, scorer, host, &result))
            return false;
        host_free(partial_add(partial, &ask, host, result.cards));
        bids[place] = bid_of(partial, &ask, scorer, place);
    }
    return true;
}

static bool place_in_turn(const struct pool *pool, const struct request *request,
                          const struct scorer *scorer, struct grant *grant)
{
    AUTO_PARTIAL struct partial partial;
    partial_begin(&partial, pool, request);
    for (size_t i = 0; i < request->group_count; i++) {
        if (!place_group(&partial, &request->groups[partial.order[i]], scorer))
            return false;
    }
    partial_finish(&partial, grant);
    return true;
}

static bool group_has_room(const struct partial *partial, const struct task_group *group)
{
    struct ask ask = ask_make(partial->pool, partial->request, group);
    if (!group->cards.same_model)
        return partial_room(partial, &ask) >= group->count;
    for (ask.model = 0; ask.model < (int)partial->pool->kind_count; ask.model++) {
        if (partial_room(partial, &ask) >= group->count)
            return true;
    }
    return false;
}

/* Counts that rule out most jobs that must wait, so that those cost no search. */
static bool may_fit(const struct pool *pool, const struct request *request)
{
    AUTO_PARTIAL struct partial partial;
    partial_begin(&partial, pool, request);
    double cpu_milli = 0, ram_mib = 0, hosts = 0, whole_cards = 0;
    for (size_t i = 0; i < request->group_count; i++) {
        const struct task_group *group = &request->groups[i];
        if (!group_has_room(&partial, group))
            return false;
        double count = group->count;
        cpu_milli += count * (double)group->cpu_milli;
        ram_mib += count * (double)group->ram_mib;
        hosts += group->arrangement == TASKS_ON_DISTINCT_HOSTS ? count : 0;
        if (!card_needs_share(&group->cards) && request->max_tenants <= 1)
            whole_cards += count * group->gpus;
    }
    for (size_t i = 0; i < pool->host_count; i++) {
        cpu_milli -= (double)MAX(pool->hosts[i]->free_cpu_milli, 0);
        ram_mib -= (double)MAX(pool->hosts[i]->free_ram_mib, 0);
        whole_cards -= pool->hosts[i]->idle_units;
    }
    return cpu_milli <= 0 && ram_mib <= 0 && whole_cards <= 0 &&
           hosts <= (double)pool->host_count && request_gpus(request) <= (int64_t)pool->unit_count;
}

bool tasks_place(const struct pool *pool, const struct request *request,
                 const struct scorer *scorer, struct grant *grant)
{
    /* Every policy falls back on the same two steps, so none fails where place_fits succeeds. */
    struct scorer binpack = scorer_binpack();
    return may_fit(pool, request) &&
           (place_in_turn(pool, request, scorer, grant) ||
            (scorer->cost != binpack.cost && place_in_turn(pool, request, &binpack, grant)) ||
            tasks_search(pool, request, grant));
}
