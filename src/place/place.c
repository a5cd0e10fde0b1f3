#include "place/place.h"

#include "place/index.h"
#include "place/offer.h"
#include "place/tasks.h"

/* An index repays its making only in a pool that is large, and is used again and again. */
#define INDEX_MIN_HOSTS 16
#define INDEX_AFTER_SCANS 4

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

static const struct host *best_host(struct pool *pool, struct ask *ask, const struct scorer *scorer,
                                    bool may_index)
{
    if (pool->host_count == 1)
        return pool->hosts[0];
    if (!may_index || !index_serves(ask, scorer))
        return scan(ask, scorer);
    if (!pool->index && (pool->host_count < INDEX_MIN_HOSTS || pool->scans++ < INDEX_AFTER_SCANS))
        return scan(ask, scorer);
    if (!pool->index)
        pool->index = index_new(pool);
    return index_best(pool->index, ask, scorer);
}

bool place_with(struct pool *pool, const struct scorer *scorer, bool may_index,
                const struct request *request, struct grant *grant)
{
    if (request_may_span(request))
        return tasks_place(pool, request, scorer, grant);
    struct ask ask = ask_make(pool, request, request->groups);
    const struct host *host = best_host(pool, &ask, scorer, may_index);
    struct offer offer;
    if (!host || !offer_make(&ask, scorer, host, &offer))
        return false;
    offer_record(&ask, host, offer.cards, grant);
    return true;
}

bool place(struct pool *pool, const struct mix *mix, const struct request *request,
           struct grant *grant)
{
    struct scorer scorer = scorer_for(pool, mix, request);
    return place_with(pool, &scorer, true, request, grant);
}

bool place_fits(const struct pool *pool, const struct request *request)
{
    struct scorer scorer = scorer_binpack();
    if (request_may_span(request)) {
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
