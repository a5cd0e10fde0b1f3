#include "place/scorer.h"

#include "place/value.h"

/* The fraction of the host's cards that is taken, or of its CPUs for a task with no card. */
static double host_load(const struct choice *choice)
{
    const struct host *host = choice->host;
    if (choice->group->gpus > 0)
        return 1 - host->free_cards / (double)host->unit_count;
    return host->cpu_milli > 0 ? (double)host->used_cpu_milli / (double)host->cpu_milli : 0;
}

static double binpack_cost(void *context, const struct choice *choice)
{
    (void)context;
    const double more_than_any_card_mib = 1 << 24;
    double cost = 0;
    for (int i = 0; i < choice->group->gpus; i++) {
        const struct unit *unit = choice->cards[i].unit;
        cost += unit->sized ? (double)MAX(unit->free_mib, 0) : more_than_any_card_mib / 2;
        cost += unit_idle(unit) ? more_than_any_card_mib : 0;
    }
    /* The host's term is below 1 MiB, so it only settles ties. */
    if (choice->group->gpus == 0)
        return (choice->host->free_cards + (1 - host_load(choice)) / WHOLE_MILLI) / HOST_MAX_UNITS;
    return cost + choice->host->free_cards / (HOST_MAX_UNITS + 1);
}

static double spread_cost(void *context, const struct choice *choice)
{
    (void)context;
    double taken_milli = 0;
    for (int i = 0; i < choice->group->gpus; i++) {
        const struct unit *unit = choice->cards[i].unit;
        taken_milli += unit_milli(unit, unit->size_mib - unit->free_mib);
    }
    return taken_milli + host_load(choice);
}

struct scorer scorer_binpack(void)
{
    return (struct scorer){.cost = binpack_cost};
}

/* The emptiest card, then the emptiest host. */
static struct scorer scorer_spread(void)
{
    return (struct scorer){.cost = spread_cost, .spreads = true};
}

/* On one host, every policy takes the least valuable whole cards. */
static bool policy_matters(const struct pool *pool, const struct request *request)
{
    for (size_t i = 0; i < request->group_count; i++) {
        if (card_needs_share(&request->groups[i].cards))
            return true;
    }
    return pool->host_count > 1;
}

struct scorer scorer_for(struct pool *pool, const struct workload *workload,
                         const struct request *request)
{
    if (request->policy == POLICY_SPREAD)
        return scorer_spread();
    if (request->policy == POLICY_BINPACK || !workload || !policy_matters(pool, request))
        return scorer_binpack();
    return scorer_auto(pool, workload);
}
