#include "place/sets.h"

#include <string.h>

/* What having both of two candidates adds to the ranks that each has by itself. */
struct pair {
    int64_t distance, severed;
    bool compatible, unlike;
};

struct set_search {
    const struct ask *ask;
    const struct host *host;
    const struct candidate *candidates;
    const struct rank *own;
    size_t count, wanted;
    size_t picked[HOST_MAX_UNITS]; /* the set in the making */

    /* For trying every set, which meets each pair many times. */
    struct pair pairs[SETS_EXACT_CANDIDATES][SETS_EXACT_CANDIDATES];

    bool found;
    bool best[HOST_MAX_UNITS]; /* by candidate */
    struct rank best_rank;
};

bool sets_compatible(const struct ask *ask, const struct candidate *a, const struct candidate *b)
{
    return a->unit->bank != b->unit->bank && unit_family(a->unit) == unit_family(b->unit) &&
           (a->pin == UNKNOWN || a->pin != b->pin) &&
           (!ask->group->cards.same_model || a->unit->model == b->unit->model);
}

bool sets_connected(const struct host *host, const struct candidate *cards, size_t count)
{
    const struct unit *units[HOST_MAX_UNITS];
    for (size_t i = 0; i < count; i++)
        units[i] = cards[i].unit;
    size_t reached = 1;
    for (size_t from = 0; from < reached; from++) {
        for (size_t to = reached; to < count; to++) {
            if (host_link_strength(host, units[from], units[to]) < NVLINK_STRENGTH)
                continue;
            const struct unit *linked = units[to];
            units[to] = units[reached];
            units[reached++] = linked;
        }
    }
    return reached >= count;
}

static struct pair pair_of(const struct set_search *search, size_t i, size_t j)
{
    const struct unit *a = search->candidates[i].unit, *b = search->candidates[j].unit;
    int64_t strength = search->host->has_topology ? host_link_strength(search->host, a, b) : 0;
    return (struct pair){
        .distance = -strength,
        /* Each counted the link to the other as severed. */
        .severed = -strength * (unit_idle(a) && unit_spare(b)) -
                   strength * (unit_idle(b) && unit_spare(a)),
        .compatible = sets_compatible(search->ask, &search->candidates[i], &search->candidates[j]),
        .unlike = a->model != b->model,
    };
}

static bool add_pair(struct rank *rank, struct pair pair)
{
    rank->distance += pair.distance;
    rank->severed += pair.severed;
    rank->unlike_pairs += pair.unlike;
    return pair.compatible;
}

static bool beats_best(const struct set_search *search, const struct rank *rank)
{
    return !search->found || rank_compare(rank, &search->best_rank) < 0;
}

static void keep(struct set_search *search, const struct rank *rank)
{
    search->found = true;
    search->best_rank = *rank;
    memset(search->best, 0, search->count * sizeof *search->best);
    for (size_t i = 0; i < search->wanted; i++)
        search->best[search->picked[i]] = true;
}

static bool picked_connected(const struct set_search *search)
{
    struct candidate cards[SETS_EXACT_CANDIDATES];
    for (size_t i = 0; i < search->wanted; i++)
        cards[i] = search->candidates[search->picked[i]];
    return sets_connected(search->host, cards, search->wanted);
}

/* Tries every way to extend the first `size` picks with the candidates at `from` and after. */
static void try_all(struct set_search *search, size_t size, size_t from, const struct rank *rank)
{
    if (size == search->wanted) {
        if (beats_best(search, rank) &&
            (!search->ask->group->cards.nvlink || picked_connected(search)))
            keep(search, rank);
        return;
    }
    for (size_t next = from; next + search->wanted - size <= search->count; next++) {
        struct rank with = *rank;
        rank_add(&with, &search->own[next]);
        bool compatible = true;
        for (size_t i = 0; i < size; i++)
            compatible &= add_pair(&with, search->pairs[next][search->picked[i]]);
        search->picked[size] = next;
        if (compatible)
            try_all(search, size + 1, next + 1, &with);
    }
}

/* Starts from `seed`, and each time adds the candidate that adds least to the rank. */
static void grow(struct set_search *search, size_t seed)
{
    struct rank adds[HOST_MAX_UNITS], rank = {0};
    bool barred[HOST_MAX_UNITS] = {0};
    memcpy(adds, search->own, search->count * sizeof *adds);
    for (size_t size = 0, last = seed; last < search->count;) {
        rank_add(&rank, &adds[last]);
        search->picked[size++] = last;
        if (size == search->wanted) {
            if (beats_best(search, &rank))
                keep(search, &rank);
            return;
        }
        size_t next = search->count;
        for (size_t i = 0; i < search->count; i++) {
            barred[i] = barred[i] || !add_pair(&adds[i], pair_of(search, last, i));
            if (barred[i])
                continue;
            if (search->ask->group->cards.nvlink && adds[i].distance > -NVLINK_STRENGTH)
                continue;
            if (next == search->count || rank_compare(&adds[i], &adds[next]) < 0)
                next = i;
        }
        last = next;
    }
}

/* Slices have no links, so one that is like an earlier one would grow into as good a set. */
static bool worth_growing(const struct set_search *search, size_t seed)
{
    const struct unit *unit = search->candidates[seed].unit;
    for (size_t i = 0; unit->slice && i < seed; i++) {
        if (search->candidates[i].unit->kind == unit->kind &&
            rank_compare(&search->own[i], &search->own[seed]) <= 0)
            return false;
    }
    return true;
}

/* Where no pair differs from another, the best set is the best candidates. */
static void take_best_singles(struct set_search *search)
{
    memset(search->best, 0, search->count * sizeof *search->best);
    for (size_t size = 0; size < search->wanted; size++) {
        size_t next = search->count;
        for (size_t i = 0; i < search->count; i++) {
            if (!search->best[i] &&
                (next == search->count || rank_compare(&search->own[i], &search->own[next]) < 0))
                next = i;
        }
        search->best[next] = true;
        rank_add(&search->best_rank, &search->own[next]);
    }
    search->found = true;
}

bool sets_choose(const struct ask *ask, const struct host *host, struct candidate *candidates,
                 const struct rank *own, size_t count, struct rank *rank)
{
    /* Its arrays are large, and are written before they are read. */
    struct set_search search;
    search.ask = ask;
    search.host = host;
    search.candidates = candidates;
    search.own = own;
    search.count = count;
    search.wanted = (size_t)ask->group->gpus;
    search.found = false;
    search.best_rank = (struct rank){0};
    if (count < search.wanted)
        return false;

    if (host->uniform && !host->has_topology && !ask->group->cards.nvlink) {
        take_best_singles(&search);
    } else if (count <= SETS_EXACT_CANDIDATES) {
        for (size_t i = 0; i < count; i++) {
            for (size_t j = 0; j < i; j++)
                search.pairs[i][j] = pair_of(&search, i, j);
        }
        try_all(&search, 0, 0, &(struct rank){0});
    } else {
        for (size_t seed = 0; seed < count; seed++) {
            if (worth_growing(&search, seed))
                grow(&search, seed);
        }
    }
    for (size_t i = 0, size = 0; search.found && i < count; i++) {
        if (search.best[i])
            candidates[size++] = candidates[i];
    }
    *rank = search.best_rank;
    return search.found;
}
