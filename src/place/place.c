#include "place/place.h"

#include "place/offer.h"
#include "place/tasks.h"

static bool is_one_task(const struct request *request)
{
    return request->group_count == 1 && request->groups[0].count == 1;
}

static const struct host *scan(struct ask *ask, const struct scorer *scorer)
{
    const struct host *best = NULL;
    struct rank best_rank = {0};
    struct offer offer;
    for (size_t i = 0; i < ask->pool->host_count; i++) {
        const struct host *host = ask->pool->hosts[i];
        if (offer_make(ask, scorer, host, &offer) &&
            (!best || rank_compare(&offer.rank, &best_rank) < 0)) {
            best = host;
            best_rank = offer.rank;
        }
    }
    return best;
}

bool place(struct pool *pool, const struct mix *mix, const struct request *request,
           struct grant *grant)
{
    (void)mix;
    struct scorer scorer = request->policy == POLICY_SPREAD ? scorer_spread() : scorer_binpack();
    if (!is_one_task(request))
        return tasks_place(pool, request, &scorer, grant);
    struct ask ask = ask_make(pool, request, request->groups);
    const struct host *host = pool->host_count == 1 ? pool->hosts[0] : scan(&ask, &scorer);
    struct offer offer;
    if (!host || !offer_make(&ask, &scorer, host, &offer))
        return false;
    offer_record(&ask, host, offer.cards, grant);
    return true;
}

bool place_fits(const struct pool *pool, const struct request *request)
{
    struct scorer scorer = scorer_binpack();
    if (!is_one_task(request)) {
        AUTO_GRANT struct grant grant = {0};
        return tasks_place(pool, request, &scorer, &grant);
    }
    struct ask ask = ask_make(pool, request, request->groups);
    struct offer offer;
    for (size_t i = 0; i < pool->host_count; i++) {
        if (offer_make(&ask, &scorer, pool->hosts[i], &offer))
            return true;
    }
    return false;
}
