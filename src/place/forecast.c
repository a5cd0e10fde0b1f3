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
    for (size_t i = 0; i < forecast->stock_count; i++) {
        if (forecast->stocks[i].first_of_size == i)
            gaps_free(forecast->stocks[i].gaps);
    }
    free(forecast->stocks);
    *forecast = (struct forecast){0};
}

static struct totals take_stock(struct forecast *forecast, const struct pool *pool)
{
    struct totals totals = {0};
    double sized_units = 0, total_mib = 0;
    for (size_t i = 0; i < pool->host_count; i++) {
        const struct host *host = pool->hosts[i];
        for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
            forecast->stocks[unit->kind].free_cards += (double)unit->free_milli / WHOLE_MILLI;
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

static void make_gaps(struct forecast *forecast, const struct mix *mix, const struct pool *pool,
                      double mean_mib)
{
    for (size_t i = 0; i < pool->kind_count; i++) {
        struct stock *stock = &forecast->stocks[i];
        int64_t size_mib = pool->kinds[i].memory_mib;
        while (pool->kinds[stock->first_of_size].memory_mib != size_mib)
            stock->first_of_size++;
        double relative_size = size_mib == UNKNOWN ? 1 : (double)size_mib / mean_mib;
        if (stock->first_of_size == i)
            stock->gaps =
                gaps_new(mix, size_mib, relative_size, pool->unit_count >= THOROUGH_MIN_UNITS);
        else
            stock->gaps = forecast->stocks[stock->first_of_size].gaps;
    }
}

/* When more has been asked for than the pool holds, jobs must be leaving. */
static double churn_of(const struct mix *mix, const struct pool *pool)
{
    double poolfuls = mix->seen_demand / (double)MAX(pool->unit_count, 1);
    return MIN(MAX(poolfuls - 1, 0), 1);
}

static void settle_gaps(struct forecast *forecast, const struct mix *mix, const struct pool *pool)
{
    for (size_t i = 0; i < pool->host_count; i++) {
        const struct host *host = pool->hosts[i];
        for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
            if (!unit_idle(unit) && unit->free_milli > 0)
                gaps_add_rival(forecast->stocks[unit->kind].gaps, unit->free_milli,
                               unit->free_compute_milli);
        }
    }
    for (size_t i = 0; i < pool->kind_count; i++) {
        struct stock *stock = &forecast->stocks[i];
        double future_cards = WEIGHT_TURNOVER * (double)pool->unit_count;
        for (size_t j = i; j < pool->kind_count; j++)
            future_cards +=
                forecast->stocks[j].first_of_size == i ? forecast->stocks[j].free_cards : 0;
        if (stock->first_of_size == i)
            gaps_settle(stock->gaps, mix->demand > 0 ? future_cards / mix->demand : 1,
                        churn_of(mix, pool));
        stock->idle = gaps_idle(stock->gaps);
    }
}

/* Some requests' part of the demand, over the part of what is free that suits them. Above 1, they
 * will run out of room before the pool does. */
static double scarcity(const struct mix *mix, double demand, double supply_cards, double free_cards)
{
    if (free_cards <= 0 || mix->demand <= 0)
        return 0;
    return demand / mix->demand / (supply_cards / free_cards + WEIGHT_SUPPLY_FLOOR);
}

/* Constraints are tried on one card of the kind, which stands for the rest. */
static bool serves(const struct kind *kind, const struct niche *niche)
{
    return fit_kind(&niche->needs, kind) == OBSTACLE_NONE &&
           !fit_failed_constraint(&niche->needs, kind->node, kind->gpu, kind->slice);
}

static void price_niches(struct forecast *forecast, const struct mix *mix, const struct pool *pool,
                         double free_cards)
{
    AUTO_FREE bool *serving = xcalloc(pool->kind_count, sizeof *serving);
    for (size_t n = 0; pool->kind_count > 1 && n < mix->niche_count; n++) {
        double supply_cards = 0;
        for (size_t i = 0; i < pool->kind_count; i++) {
            serving[i] = serves(&pool->kinds[i], &mix->niches[n]);
            supply_cards += serving[i] ? forecast->stocks[i].free_cards : 0;
        }
        double price =
            WEIGHT_NICHE * scarcity(mix, mix->niches[n].demand, supply_cards, free_cards);
        for (size_t i = 0; i < pool->kind_count; i++)
            forecast->stocks[i].niche_price += serving[i] ? price : 0;
    }
}

/* The gangs that have come, and one that would take the widest host. That one is assumed, so that
 * a young mix does not scatter tasks over every host; it counts for less as real demand grows. */
static void list_gangs(struct forecast *forecast, const struct mix *mix, int widest)
{
    for (size_t g = 0; g < mix->gang_count; g++)
        forecast->gangs[forecast->gang_count++] = mix->gangs[g];
    if (widest > 1)
        forecast->gangs[forecast->gang_count++] =
            (struct gang){.cards = MIN(WEIGHT_ASSUMED_GANGS * widest, mix->demand), .gpus = widest};
}

static void price_gangs(struct forecast *forecast, const struct mix *mix, const struct pool *pool,
                        double free_cards)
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
            WEIGHT_GANG * gang->gpus * scarcity(mix, gang->cards, supply_cards[g], free_cards);
    }
}

void forecast_read(struct forecast *forecast, const struct mix *mix, const struct pool *pool)
{
    forecast_clear(forecast);
    forecast->stocks = xcalloc(pool->kind_count, sizeof *forecast->stocks);
    forecast->stock_count = pool->kind_count;
    struct totals totals = take_stock(forecast, pool);
    make_gaps(forecast, mix, pool, totals.mean_mib);
    settle_gaps(forecast, mix, pool);
    price_niches(forecast, mix, pool, totals.free_cards);
    list_gangs(forecast, mix, totals.widest);
    price_gangs(forecast, mix, pool, totals.free_cards);
    /* The last idle cards are dear whatever the mix: the next job may want a whole one. */
    forecast->opening_price = 1 / (1 + totals.idle_units);
    /* A lone host's CPUs and RAM are spent whichever card is chosen. */
    if (pool->host_count > 1) {
        budget_read(&forecast->cpu, mix->cpu, churn_of(mix, pool));
        budget_read(&forecast->ram, mix->ram, churn_of(mix, pool));
    }
}
