#include "place/value.h"

#include <string.h>

#include "base/alloc.h"
#include "place/forecast.h"

/* Each reading makes every remembered cost stale, so readings thin out as the mix settles: one each
 * time that it has grown so many times, and later a few for each poolful of requests. */
#define GROWTH_PER_READING 4
#define READINGS_PER_POOL 6

/* A host's prospects summed, and what it has left to meet them with. */
struct outlook {
    double fill, cpu_need_milli, ram_need_mib;
    struct spare spare;
};

struct appraisal {
    uint64_t revision; /* of the host; 0 if it has not been appraised */
    struct outlook outlook;
    double value;
};

struct valuer {
    const struct pool *pool;
    const struct mix *mix;      /* only to tell it from another */
    uint64_t read_at, stale_at; /* in requests seen */
    uint64_t edition;
    struct forecast forecast;
    struct appraisal *appraisals; /* by place in the pool */
};

static double value_of(const struct forecast *forecast, const struct outlook *outlook)
{
    const struct spare *spare = &outlook->spare;
    double cpu_short = budget_shortfall(&forecast->cpu, outlook->cpu_need_milli, spare->cpu_milli);
    double ram_short = budget_shortfall(&forecast->ram, outlook->ram_need_mib, spare->ram_mib);
    double usable = outlook->fill * (1 - cpu_short) * (1 - WEIGHT_RAM * ram_short);

    double gang_room = WEIGHT_IDLE_TOGETHER * spare->idle_units * spare->idle_units;
    for (size_t g = 0; spare->idle_units > 1 && g < forecast->gang_count; g++)
        gang_room += forecast->gang_prices[g] * spare_gangs(spare, &forecast->gangs[g]);
    return usable + gang_room;
}

static inline void add_prospect(struct outlook *outlook, struct prospect prospect, double sign)
{
    outlook->fill += sign * prospect.fill;
    outlook->cpu_need_milli += sign * prospect.cpu_milli;
    outlook->ram_need_mib += sign * prospect.ram_mib;
}

static inline struct prospect prospect_of(const struct forecast *forecast, const struct unit *unit)
{
    const struct stock *stock = &forecast->stocks[unit->kind];
    if (unit_idle(unit))
        return stock->idle;
    if (unit->held_whole)
        return (struct prospect){0};
    return gaps_started(stock->gaps, unit->free_milli, unit->free_compute_milli);
}

static void appraise(const struct forecast *forecast, const struct host *host,
                     struct appraisal *appraisal)
{
    *appraisal = (struct appraisal){.revision = host->revision, .outlook.spare = spare_of(host)};
    for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
        if (unit->ordinary || unit->gpu->health == HEALTH_HEALTHY)
            add_prospect(&appraisal->outlook, prospect_of(forecast, unit), 1);
    }
    appraisal->value = value_of(forecast, &appraisal->outlook);
}

/* Takes one card's part out of the outlook, and gives the price of that to others. */
static inline double take_card(const struct forecast *forecast, const struct candidate *card,
                               struct outlook *outlook)
{
    const struct unit *unit = card->unit;
    const struct stock *stock = &forecast->stocks[unit->kind];
    add_prospect(outlook, prospect_of(forecast, unit), -1);
    outlook->spare.idle_units -= unit_idle(unit);
    if (card->take.whole)
        return stock->niche_price * unit->free_milli / WHOLE_MILLI;

    int left_milli = (int)((unit->free_mib - card->take.memory_mib) * WHOLE_MILLI / unit->size_mib);
    int compute_left_milli = unit->free_compute_milli - card->take.compute_milli;
    add_prospect(outlook, gaps_started(stock->gaps, left_milli, compute_left_milli), 1);
    return stock->niche_price * (unit->free_milli - left_milli) / WHOLE_MILLI +
           (unit_idle(unit) ? forecast->opening_price : 0);
}

static double auto_cost(void *context, const struct choice *choice)
{
    const struct valuer *valuer = context;
    const struct forecast *forecast = &valuer->forecast;
    const struct host *host = choice->host;
    /* A draft's copy of a host must not be mistaken later for the host itself. */
    struct appraisal passing;
    bool drafted = host != valuer->pool->hosts[host->place];
    struct appraisal *before = drafted ? &passing : &valuer->appraisals[host->place];
    if (drafted || before->revision != host->revision)
        appraise(forecast, host, before);

    struct outlook after = before->outlook;
    if (after.spare.cpu_milli != INT64_MAX)
        after.spare.cpu_milli -= choice->group->cpu_milli;
    if (after.spare.ram_mib != INT64_MAX)
        after.spare.ram_mib -= choice->group->ram_mib;
    double prices = WEIGHT_NVLINK * choice->severed_nvlinks;
    for (int i = 0; i < choice->group->gpus; i++)
        prices += take_card(forecast, &choice->cards[i], &after);
    return before->value - value_of(forecast, &after) + prices;
}

static void read_mix(struct valuer *valuer, const struct mix *mix)
{
    const struct pool *pool = valuer->pool;
    forecast_read(&valuer->forecast, mix, pool);
    memset(valuer->appraisals, 0, pool->host_count * sizeof *valuer->appraisals);
    valuer->mix = mix;
    valuer->edition++;
    valuer->read_at = mix->seen;
    uint64_t due =
        MIN(mix->seen * GROWTH_PER_READING, mix->seen + pool->unit_count / READINGS_PER_POOL);
    valuer->stale_at = MAX(due, mix->seen + 1);
}

struct scorer scorer_auto(struct pool *pool, const struct mix *mix)
{
    struct valuer *valuer = pool->valuer;
    if (!valuer) {
        valuer = pool->valuer = xcalloc(1, sizeof *valuer);
        valuer->pool = pool;
        valuer->appraisals = xcalloc(pool->host_count, sizeof *valuer->appraisals);
    }
    if (valuer->mix != mix || mix->seen < valuer->read_at || mix->seen >= valuer->stale_at)
        read_mix(valuer, mix);
    return (struct scorer){.cost = auto_cost, .context = valuer, .edition = valuer->edition};
}

void valuer_free(struct valuer *valuer)
{
    if (!valuer)
        return;
    forecast_clear(&valuer->forecast);
    free(valuer->appraisals);
    free(valuer);
}
