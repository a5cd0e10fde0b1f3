#include "place/forecast.h"

#include "base/alloc.h"
#include "place/fit.h"

/* A smaller pool is often built for one placement, and has few gaps to choose among. */
#define THOROUGH_MIN_UNITS 256

struct totals {
    double free_cards, idle_units;
    double mean_mib; /* of the units whose size is known */
    int widest;      /* the most cards that a host has */
};

void forecast_clear(struct forecast *forecast)
{
    for (size_t i = 0; i < forecast->supply_count; i++) {
        if (forecast->supplies[i].first_of_size == i)
            fragmentation_free(forecast->supplies[i].gaps);
    }
    free(forecast->supplies);
    *forecast = (struct forecast){0};
}

static struct totals count_supplies(struct forecast *forecast, const struct pool *pool)
{
    struct totals totals = {0};
    double sized_units = 0, total_mib = 0;
    for (size_t i = 0; i < pool->host_count; i++) {
        const struct host *host = pool->hosts[i];
        for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
            forecast->supplies[unit->kind].free_cards += (double)unit->free_milli / WHOLE_MILLI;
            sized_units += unit->sized;
            total_mib += unit->sized ? (double)unit->size_mib : 0;
        }
        totals.free_cards += host->free_cards;
        totals.idle_units += host->idle_units;
        totals.widest = MAX(totals.widest, (int)host->node->gpu_count);
    }
    totals.mean_mib = total_mib / MAX(sized_units, 1);
    return totals;
}

static void make_gaps(struct forecast *forecast, const struct workload *workload,
                      const struct pool *pool, double mean_mib)
{
    for (size_t i = 0; i < pool->kind_count; i++) {
        struct supply *supply = &forecast->supplies[i];
        int64_t size_mib = pool->kinds[i].usable_mib;
        while (pool->kinds[supply->first_of_size].usable_mib != size_mib)
            supply->first_of_size++;
        double relative_size = size_mib == UNKNOWN ? 1 : (double)size_mib / mean_mib;
        if (supply->first_of_size == i)
            supply->gaps = fragmentation_new(workload, size_mib, relative_size,
                                             pool->unit_count >= THOROUGH_MIN_UNITS);
        else
            supply->gaps = forecast->supplies[supply->first_of_size].gaps;
    }
}

/* When more has been asked for than the pool holds, jobs must be leaving. */
static double churn_of(const struct workload *workload, const struct pool *pool)
{
    double poolfuls = workload->seen_demand / (double)MAX(pool->unit_count, 1);
    return MIN(MAX(poolfuls - 1, 0), 1);
}

static void settle_gaps(struct forecast *forecast, const struct workload *workload,
                        const struct pool *pool)
{
    for (size_t i = 0; i < pool->host_count; i++) {
        const struct host *host = pool->hosts[i];
        for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
            if (!unit_idle(unit) && unit->free_milli > 0)
                fragmentation_add_rival(forecast->supplies[unit->kind].gaps, unit->free_milli,
                                        unit->free_compute_milli);
        }
    }
    for (size_t i = 0; i < pool->kind_count; i++) {
        struct supply *supply = &forecast->supplies[i];
        double future_cards = WEIGHT_TURNOVER * (double)pool->unit_count;
        for (size_t j = i; j < pool->kind_count; j++)
            future_cards +=
                forecast->supplies[j].first_of_size == i ? forecast->supplies[j].free_cards : 0;
        if (supply->first_of_size == i)
            fragmentation_settle(supply->gaps,
                                 workload->demand > 0 ? future_cards / workload->demand : 1,
                                 churn_of(workload, pool));
        supply->idle = fragmentation_idle(supply->gaps);
    }
}

/* Some requests' fraction of the demand, divided by the fraction of free cards that suits them.
 * Above 1, those requests will run out of room before the pool does. */
static double scarcity(const struct workload *workload, double demand, double supply_cards,
                       double free_cards)
{
    if (free_cards <= 0 || workload->demand <= 0)
        return 0;
    return demand / workload->demand / (supply_cards / free_cards + WEIGHT_SUPPLY_FLOOR);
}

/* Constraints are tried on one card of the kind, which stands for the rest. */
static bool serves(const struct kind *kind, const struct niche *niche)
{
    return fit_kind(&niche->needs, kind) == OBSTACLE_NONE &&
           !fit_failed_constraint(&niche->needs, kind->node, kind->gpu, kind->slice);
}

static void price_niches(struct forecast *forecast, const struct workload *workload,
                         const struct pool *pool, double free_cards)
{
    AUTO_FREE bool *serving = xcalloc(pool->kind_count, sizeof *serving);
    for (size_t n = 0; pool->kind_count > 1 && n < workload->niche_count; n++) {
        double supply_cards = 0;
        for (size_t i = 0; i < pool->kind_count; i++) {
            serving[i] = serves(&pool->kinds[i], &workload->niches[n]);
            supply_cards += serving[i] ? forecast->supplies[i].free_cards : 0;
        }
        double price =
            WEIGHT_NICHE * scarcity(workload, workload->niches[n].demand, supply_cards, free_cards);
        for (size_t i = 0; i < pool->kind_count; i++)
            forecast->supplies[i].niche_price += serving[i] ? price : 0;
    }
}

/* The gangs seen so far, plus an assumed gang that fills the widest host. The assumed gang keeps a
 * model with little history from scattering tasks, and counts for less as real demand grows. */
static void list_gangs(struct forecast *forecast, const struct workload *workload, int widest)
{
    for (size_t g = 0; g < workload->gang_count; g++)
        forecast->gangs[forecast->gang_count++] = workload->gangs[g];
    if (widest > 1)
        forecast->gangs[forecast->gang_count++] = (struct gang){
            .cards = MIN(WEIGHT_ASSUMED_GANGS * widest, workload->demand), .gpus = widest};
}

static void price_gangs(struct forecast *forecast, const struct workload *workload,
                        const struct pool *pool, double free_cards)
{
    double supply_cards[ARRAY_LEN(forecast->gangs)] = {0};
    for (size_t i = 0; i < pool->host_count; i++) {
        struct spare spare = spare_of(pool->hosts[i]);
        for (size_t g = 0; g < forecast->gang_count; g++)
            supply_cards[g] += spare_gangs(&spare, &forecast->gangs[g]) * forecast->gangs[g].gpus;
    }
    for (size_t g = 0; g < forecast->gang_count; g++) {
        const struct gang *gang = &forecast->gangs[g];
        forecast->gang_prices[g] =
            WEIGHT_GANG * gang->gpus * scarcity(workload, gang->cards, supply_cards[g], free_cards);
    }
}

void forecast_read(struct forecast *forecast, const struct workload *workload,
                   const struct pool *pool)
{
    forecast_clear(forecast);
    forecast->supplies = xcalloc(pool->kind_count, sizeof *forecast->supplies);
    forecast->supply_count = pool->kind_count;
    struct totals totals = count_supplies(forecast, pool);
    make_gaps(forecast, workload, pool, totals.mean_mib);
    settle_gaps(forecast, workload, pool);
    price_niches(forecast, workload, pool, totals.free_cards);
    list_gangs(forecast, workload, totals.widest);
    price_gangs(forecast, workload, pool, totals.free_cards);
    /* The last idle cards are valuable under any workload: the next job may want a whole card. */
    forecast->opening_price = 1 / (1 + totals.idle_units);
    /* A lone host's CPUs and RAM are spent whichever card is chosen. */
    if (pool->host_count > 1) {
        budget_read(&forecast->cpu, workload->cpu, churn_of(workload, pool));
        budget_read(&forecast->ram, workload->ram, churn_of(workload, pool));
    }
}
