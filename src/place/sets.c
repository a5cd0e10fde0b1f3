#include "place/sets.h"

#include <string.h>

/* What having both of two candidates adds to the ranks that each has by itself. */
struct pair {
    int64_t distance, severed;
    bool compatible, unlike;
};

struct hunt {
    const struct ask *ask;
    const struct host *host;
    const struct candidate *candidates;
    const struct rank *own;
    size_t count, wanted;
    size_t members[HOST_MAX_UNITS]; /* the set in the making */

    /* For trying every set, which meets each pair many times. */
    struct pair pairs[SETS_EXACT_CANDIDATES][SETS_EXACT_CANDIDATES];

    bool found;
    bool best[HOST_MAX_UNITS]; /* by candidate */
    struct rank best_rank;
};

bool sets_compatible(const struct ask *ask, const struct candidate *a, const struct candidate *b)
{
    return a->unit->bank != b->unit->bank && a->unit->gpu->vendor == b->unit->gpu->vendor &&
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

static struct pair pair_of(const struct hunt *hunt, size_t i, size_t j)
{
    const struct unit *a = hunt->candidates[i].unit, *b = hunt->candidates[j].unit;
    int64_t strength = hunt->host->has_topology ? host_link_strength(hunt->host, a, b) : 0;
    return (struct pair){
        .distance = -strength,
        /* Each counted the link to the other as severed. */
        .severed = -strength * (unit_idle(a) && unit_spare(b)) -
                   strength * (unit_idle(b) && unit_spare(a)),
        .compatible = sets_compatible(hunt->ask, &hunt->candidates[i], &hunt->candidates[j]),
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

static bool beats_best(const struct hunt *hunt, const struct rank *rank)
{
    return !hunt->found || rank_compare(rank, &hunt->best_rank) < 0;
}

static void keep(struct hunt *hunt, const struct rank *rank)
{
    hunt->found = true;
    hunt->best_rank = *rank;
    memset(hunt->best, 0, hunt->count * sizeof *hunt->best);
    for (size_t i = 0; i < hunt->wanted; i++)
        hunt->best[hunt->members[i]] = true;
}

static bool members_connected(const struct hunt *hunt)
{
    struct candidate cards[SETS_EXACT_CANDIDATES];
    for (size_t i = 0; i < hunt->wanted; i++)
        cards[i] = hunt->candidates[hunt->members[i]];
    return sets_connected(hunt->host, cards, hunt->wanted);
}

/* Tries every way to complete the first `size` members from the candidates at `from` and after. */
static void try_all(struct hunt *hunt, size_t size, size_t from, const struct rank *rank)
{
    if (size == hunt->wanted) {
        if (beats_best(hunt, rank) && (!hunt->ask->group->cards.nvlink || members_connected(hunt)))
            keep(hunt, rank);
        return;
    }
    for (size_t next = from; next + hunt->wanted - size <= hunt->count; next++) {
        struct rank with = *rank;
        rank_add(&with, &hunt->own[next]);
        bool compatible = true;
        for (size_t i = 0; i < size; i++)
            compatible &= add_pair(&with, hunt->pairs[next][hunt->members[i]]);
        hunt->members[size] = next;
        if (compatible)
            try_all(hunt, size + 1, next + 1, &with);
    }
}

/* Starts from `seed`, and each time adds the candidate that adds least to the rank. */
static void grow(struct hunt *hunt, size_t seed)
{
    struct rank adds[HOST_MAX_UNITS], rank = {0};
    bool barred[HOST_MAX_UNITS] = {0};
    memcpy(adds, hunt->own, hunt->count * sizeof *adds);
    for (size_t size = 0, last = seed; last < hunt->count;) {
        rank_add(&rank, &adds[last]);
        hunt->members[size++] = last;
        if (size == hunt->wanted) {
            if (beats_best(hunt, &rank))
                keep(hunt, &rank);
            return;
        }
        size_t next = hunt->count;
        for (size_t i = 0; i < hunt->count; i++) {
            barred[i] = barred[i] || !add_pair(&adds[i], pair_of(hunt, last, i));
            if (barred[i])
                continue;
            if (hunt->ask->group->cards.nvlink && adds[i].distance > -NVLINK_STRENGTH)
                continue;
            if (next == hunt->count || rank_compare(&adds[i], &adds[next]) < 0)
                next = i;
        }
        last = next;
    }
}

/* Slices have no links, so one that is like an earlier one would grow into as good a set. */
static bool worth_growing(const struct hunt *hunt, size_t seed)
{
    const struct unit *unit = hunt->candidates[seed].unit;
    for (size_t i = 0; unit->slice && i < seed; i++) {
        if (hunt->candidates[i].unit->kind == unit->kind &&
            rank_compare(&hunt->own[i], &hunt->own[seed]) <= 0)
            return false;
    }
    return true;
}

/* Where no pair differs from another, the best set is the best candidates. */
static void take_best_singles(struct hunt *hunt)
{
    memset(hunt->best, 0, hunt->count * sizeof *hunt->best);
    for (size_t size = 0; size < hunt->wanted; size++) {
        size_t next = hunt->count;
        for (size_t i = 0; i < hunt->count; i++) {
            if (!hunt->best[i] &&
                (next == hunt->count || rank_compare(&hunt->own[i], &hunt->own[next]) < 0))
                next = i;
        }
        hunt->best[next] = true;
        rank_add(&hunt->best_rank, &hunt->own[next]);
    }
    hunt->found = true;
}

bool sets_choose(const struct ask *ask, const struct host *host, struct candidate *candidates,
                 const struct rank *own, size_t count, struct rank *rank)
{
    /* Its arrays are large, and are written before they are read. */
    struct hunt hunt;
    hunt.ask = ask;
    hunt.host = host;
    hunt.candidates = candidates;
    hunt.own = own;
    hunt.count = count;
    hunt.wanted = (size_t)ask->group->gpus;
    hunt.found = false;
    hunt.best_rank = (struct rank){0};
    if (count < hunt.wanted)
        return false;

    if (host->uniform && !host->has_topology && !ask->group->cards.nvlink) {
        take_best_singles(&hunt);
    } else if (count <= SETS_EXACT_CANDIDATES) {
        for (size_t i = 0; i < count; i++) {
            for (size_t j = 0; j < i; j++)
                hunt.pairs[i][j] = pair_of(&hunt, i, j);
        }
        try_all(&hunt, 0, 0, &(struct rank){0});
    } else {
        for (size_t seed = 0; seed < count; seed++) {
            if (worth_growing(&hunt, seed))
                grow(&hunt, seed);
        }
    }
    for (size_t i = 0, size = 0; hunt.found && i < count; i++) {
        if (hunt.best[i])
            candidates[size++] = candidates[i];
    }
    *rank = hunt.best_rank;
    return hunt.found;
}
