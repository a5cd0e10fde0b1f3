#include "place/host_candidate.h"

#include "base/alloc.h"
#include "base/text.h"
#include "place/sets.h"

/* The strength of the unit's links to idle cards, all of which taking it would cut. */
static int64_t idle_links(const struct host *host, const struct unit *unit)
{
    int64_t strength = 0;
    for (size_t i = 0; unit_idle(unit) && i < host->unit_count; i++) {
        const struct unit *other = &host->units[i];
        if (unit_spare(other))
            strength += host_link_strength(host, unit, other);
    }
    return strength;
}

static int aversion(const struct card_needs *cards, const struct host *host,
                    const struct unit *unit)
{
    int total = 0;
    for (size_t i = 0; i < cards->affinity_count; i++) {
        if (constraint_holds(cards->affinities[i].constraint, host->node, unit->gpu, unit->slice))
            total -= cards->affinities[i].weight;
    }
    return total;
}

/* The rank of a candidate by itself, less the policy's cost. */
static inline struct rank own_rank(const struct ask *ask, const struct host *host,
                                   const struct candidate *candidate)
{
    const struct unit *unit = candidate->unit;
    struct rank rank = {.tenants = candidate->take.whole ? unit->bank_holds : 0,
                        .worth = unit->worth};
    if (ask->picky) {
        rank.aversion = aversion(&ask->group->cards, host, unit);
        rank.mode_changes = fit_changes_mode(ask->request, unit);
    }
    if (host->has_topology)
        rank.severed = idle_links(host, unit);
    return rank;
}

static void add_cost(const struct ask *ask, const struct scorer *scorer, const struct host *host,
                     const struct candidate *cards, struct rank *rank)
{
    struct choice choice = {host, ask->group, cards,
                            (int)(MAX(rank->severed, 0) / NVLINK_STRENGTH)};
    rank->cost = scorer->cost(scorer->context, &choice);
}

/* The policy chooses among the cards that hold shares, and the least valuable of the others. */
static void choose_one(const struct ask *ask, const struct scorer *scorer, const struct host *host,
                       size_t count, struct host_candidate *result)
{
    const struct candidate *best = NULL, *fresh = NULL;
    struct rank fresh_rank = {0};
    for (const struct candidate *next = result->cards; next < result->cards + count; next++) {
        struct rank rank = own_rank(ask, host, next);
        if (!next->take.whole && !unit_idle(next->unit)) {
            add_cost(ask, scorer, host, next, &rank);
            if (!best || rank_compare(&rank, &result->rank) < 0) {
                best = next;
                result->rank = rank;
            }
        } else if (!fresh || rank_compare(&rank, &fresh_rank) < 0) {
            fresh = next;
            fresh_rank = rank;
        }
    }
    if (fresh)
        add_cost(ask, scorer, host, fresh, &fresh_rank);
    if (fresh && (!best || rank_compare(&fresh_rank, &result->rank) < 0)) {
        best = fresh;
        result->rank = fresh_rank;
    }
    if (best)
        result->cards[0] = *best;
}

static bool choose_several(const struct ask *ask, const struct scorer *scorer,
                           const struct host *host, size_t count, struct host_candidate *result)
{
    struct rank own[HOST_MAX_UNITS];
    for (size_t i = 0; i < count; i++) {
        const struct unit *unit = result->cards[i].unit;
        own[i] = own_rank(ask, host, &result->cards[i]);
        own[i].slices = unit->slice != NULL;
        if (ask->share)
            own[i].cost = unit_milli(unit, unit->free_mib) * (scorer->spreads ? -1 : 1);
    }
    if (!sets_choose(ask, host, result->cards, own, count, &result->rank))
        return false;
    add_cost(ask, scorer, host, result->cards, &result->rank);
    return true;
}

/* Whether the host's totals alone show that it is too full. */
static bool plainly_full(const struct ask *ask, const struct host *host)
{
    if (ask->share)
        return host->widest_milli == 0;
    return host->idle_units < ask->group->gpus && ask->request->max_tenants <= 1;
}

bool host_candidate_make(struct ask *ask, const struct scorer *scorer, const struct host *host,
                         struct host_candidate *result)
{
    size_t wanted = (size_t)ask->group->gpus;
    if (plainly_full(ask, host) || !fit_host(ask, host))
        return false;
    if (wanted == 0) {
        result->rank = (struct rank){0};
        add_cost(ask, scorer, host, NULL, &result->rank);
        return true;
    }
    size_t count = fit_candidates(ask, host, result->cards);
    if (count < wanted)
        return false;
    if (wanted > 1)
        return choose_several(ask, scorer, host, count, result);
    choose_one(ask, scorer, host, count, result);
    return true;
}

static void record_card(const struct card_needs *cards, const struct candidate *card,
                        struct grant_gpu *gpu)
{
    const struct unit *unit = card->unit;
    STRING_COPY(gpu->uuid, unit_uuid(unit));
    STRING_COPY(gpu->card_uuid, unit->gpu->uuid);
    gpu->whole = card->take.whole;
    gpu->share_mib = unit->sized && !gpu->whole ? card->take.memory_mib : UNKNOWN;
    gpu->compute_milli = card->take.compute_milli;
    gpu->memory_milli = unit_milli(unit, card->take.memory_mib);
    if (cards->memory_milli)
        gpu->memory_milli = cards->memory_milli;
    /* Taking all of an enclosing job's share adds no compute limit if that share had none. */
    if (!gpu->whole && !card_needs_share(cards) && gpu->compute_milli == WHOLE_MILLI)
        gpu->compute_milli = 0;
}

void host_candidate_record(const struct ask *ask, const struct host *host,
                           const struct candidate *cards, struct grant *grant)
{
    const struct task_group *group = ask->group;
    int number = (int)grant->task_count;
    struct grant_task *task = ARRAY_PUSH(grant->tasks, grant->task_count);
    STRING_COPY(task->host, host->node->name);
    task->group = (int)(group - ask->request->groups);
    task->cpu_milli = group->cpu_milli;
    task->ram_mib = group->ram_mib;
    grant->max_tenants = ask->request->max_tenants;
    for (int i = 0; i < group->gpus; i++) {
        struct grant_gpu *gpu = ARRAY_PUSH(grant->gpus, grant->gpu_count);
        gpu->task = number;
        record_card(&group->cards, &cards[i], gpu);
    }
}
