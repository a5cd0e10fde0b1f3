#include "place/place.h"

#include "place/host_candidate.h"
#include "place/index.h"
#include "place/tasks.h"

/* An index pays for itself only in a large pool that is used many times. */
#define INDEX_MIN_HOSTS 16
#define INDEX_AFTER_PASSES 4

static const struct host *score_every_host(struct ask *ask, const struct scorer *scorer)
{
    const struct host *best = NULL;
    struct rank best_rank = {0};
    struct host_candidate result;
    for (size_t i = 0; i < ask->pool->host_count; i++) {
        const struct host *host = ask->pool->hosts[i];
        if (host_candidate_make(ask, scorer, host, &result) &&
            (!best || rank_compare(&result.rank, &best_rank) < 0)) {
            best = host;
            best_rank = result.rank;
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
        return score_every_host(ask, scorer);
    if (!pool->index &&
        (pool->host_count < INDEX_MIN_HOSTS || pool->full_passes++ < INDEX_AFTER_PASSES))
        return score_every_host(ask, scorer);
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
    struct host_candidate result;
    if (!host || !host_candidate_make(&ask, scorer, host, &result))
        return false;
    host_candidate_record(&ask, host, result.cards, grant);
    return true;
}

bool place(struct pool *pool, const struct workload *workload, const struct request *request,
           struct grant *grant)
{
    struct scorer scorer = scorer_for(pool, workload, request);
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
    struct host_candidate result;
    for (size_t i = 0; i < pool->host_count; i++) {
        if (host_candidate_make(&ask, &scorer, pool->hosts[i], &result))
            return true;
    }
    return false;
}
