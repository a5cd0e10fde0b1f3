/* Backtracking over hosts and cards, for the jobs whose tasks stand in each other's way. */
#include "base/alloc.h"
#include "place/partial.h"
#include "place/sets.h"
#include "place/tasks.h"

struct search {
    struct partial partial;
    struct ask asks[REQUEST_MAX_GROUPS];
    uint64_t **suitors; /* for each unit of each host, a bit for each group that may have it */
    bool links_matter;
    int steps_left;
};

/* One task, and the host that it is trying. */
struct branch {
    size_t turn; /* of its group, in the partial placement's order */
    int task;
    struct ask *ask;
    const struct host *host;
    struct candidate *candidates, *chosen;
    size_t count;
};

static bool place_task(struct search *search, size_t turn, int task, size_t first_place);

static void find_suitors(struct search *search)
{
    const struct pool *pool = search->partial.pool;
    search->suitors = xcalloc(pool->host_count, sizeof *search->suitors);
    for (size_t i = 0; i < pool->host_count; i++) {
        const struct host *host = pool->hosts[i];
        search->suitors[i] = xcalloc(host->unit_count, sizeof **search->suitors);
        for (size_t group = 0; group < search->partial.request->group_count; group++) {
            struct candidate candidates[HOST_MAX_UNITS];
            size_t count = fit_candidates(&search->asks[group], host, candidates);
            for (size_t j = 0; j < count; j++)
                search->suitors[i][candidates[j].unit - host->units] |= UINT64_C(1) << group;
        }
    }
}

/* Whether the job could swap the two without noticing, so that trying one is trying both. */
static bool interchangeable(const struct search *search, const struct host *host,
                            const struct unit *a, const struct unit *b)
{
    const uint64_t *suitors = search->suitors[host->place];
    return !search->links_matter && !a->slice && a->kind == b->kind &&
           suitors[a - host->units] == suitors[b - host->units];
}

static bool try_chosen(struct search *search, const struct branch *branch)
{
    struct ask *ask = branch->ask;
    const struct task_group *group = ask->group;
    if (group->cards.nvlink && !sets_connected(branch->host, branch->chosen, (size_t)group->gpus))
        return false;
    int model = ask->model;
    if (group->cards.same_model)
        ask->model = branch->chosen[0].unit->model;
    size_t place = branch->host->place;
    struct host *replaced = partial_add(&search->partial, ask, branch->host, branch->chosen);
    /* A group's tasks are alike, so they need only be tried in the order of the hosts. */
    if (place_task(search, branch->turn, branch->task + 1, place)) {
        host_free(replaced);
        return true;
    }
    partial_undo(&search->partial, group, place, replaced);
    ask->model = model;
    return false;
}

static bool choose_cards(struct search *search, const struct branch *branch, size_t size,
                         size_t from)
{
    size_t wanted = (size_t)branch->ask->group->gpus;
    if (search->steps_left-- <= 0)
        return false;
    if (size == wanted)
        return try_chosen(search, branch);
    for (size_t next = from; next + wanted - size <= branch->count; next++) {
        const struct candidate *candidate = &branch->candidates[next];
        bool useful = search->steps_left > 0;
        for (size_t i = from; useful && i < next; i++)
            useful =
                !interchangeable(search, branch->host, branch->candidates[i].unit, candidate->unit);
        for (size_t i = 0; useful && i < size; i++)
            useful = sets_compatible(branch->ask, &branch->chosen[i], candidate);
        branch->chosen[size] = *candidate;
        if (useful && choose_cards(search, branch, size + 1, next + 1))
            return true;
    }
    return false;
}

static bool try_host(struct search *search, struct branch branch)
{
    AUTO_FREE struct candidate *candidates = xcalloc(branch.host->unit_count, sizeof *candidates);
    AUTO_FREE struct candidate *chosen = xcalloc(branch.host->unit_count, sizeof *chosen);
    branch.candidates = candidates;
    branch.chosen = chosen;
    branch.count = fit_candidates(branch.ask, branch.host, candidates);
    return choose_cards(search, &branch, 0, 0);
}

static bool place_task(struct search *search, size_t turn, int task, size_t first_place)
{
    const struct partial *partial = &search->partial;
    if (turn == partial->request->group_count)
        return true;
    struct ask *ask = &search->asks[partial->order[turn]];
    const struct task_group *group = ask->group;
    if (task == group->count)
        return place_task(search, turn + 1, 0, 0);

    bool stays = task > 0 && group->arrangement == TASKS_ON_ONE_HOST;
    size_t end = stays ? first_place + 1 : partial->pool->host_count;
    for (size_t place = first_place; place < end && search->steps_left > 0; place++) {
        const struct host *host = partial_host(partial, group, place);
        if (host && fit_host(ask, host) &&
            try_host(search, (struct branch){.turn = turn, .task = task, .ask = ask, .host = host}))
            return true;
    }
    return false;
}

bool tasks_search(const struct pool *pool, const struct request *request, struct grant *grant)
{
    int64_t depth = request_gpus(request);
    struct search search = {.steps_left = SEARCH_MAX_STEPS};
    for (size_t i = 0; i < request->group_count; i++) {
        const struct task_group *group = &request->groups[i];
        search.asks[i] = ask_make(pool, request, group);
        search.links_matter |= group->cards.nvlink;
        depth += group->count;
    }
    if (depth > SEARCH_MAX_DEPTH)
        return false;

    partial_begin(&search.partial, pool, request);
    find_suitors(&search);
    bool found = place_task(&search, 0, 0, 0);
    if (found)
        partial_finish(&search.partial, grant);
    for (size_t i = 0; i < pool->host_count; i++)
        free(search.suitors[i]);
    free(search.suitors);
    partial_clear(&search.partial);
    return found;
}
