#include "place/value.h"

#include <string.h>

#include "base/alloc.h"
#include "place/forecast.h"

/* A new forecast makes every cached cost stale, so forecasts get rarer as the model settles: one
 * each time the requests seen grow by this factor, and later a few for each poolful of requests. */
#define GROWTH_PER_FORECAST 4
#define FORECASTS_PER_POOL 6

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
    const struct workload *workload; /* only to detect a different model */
    uint64_t read_at, stale_at;      /* in requests seen */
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
    const struct supply *supply = &forecast->supplies[unit->kind];
    if (unit_idle(unit))
        return supply->idle;
    if (unit->held_whole)
        return (struct prospect){0};
    return fragmentation_started(supply->gaps, unit->free_milli, unit->free_compute_milli);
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

/* Removes one card's contribution from the outlook, and returns the cost to other requests. */
static inline double take_card(const struct forecast *forecast, const struct candidate *card,
                               struct outlook *outlook)
{
    const struct unit *unit = card->unit;
    const struct supply *supply = &forecast->supplies[unit->kind];
    add_prospect(outlook, prospect_of(forecast, unit), -1);
    outlook->spare.idle_units -= unit_idle(unit);
    if (card->take.whole)
        return supply->niche_price * unit->free_milli / WHOLE_MILLI;

    int left_milli = (int)((unit->free_mib - card->take.memory_mib) * WHOLE_MILLI / unit->size_mib);
    int compute_left_milli = unit->free_compute_milli - card->take.compute_milli;
    add_prospect(outlook, fragmentation_started(supply->gaps, left_milli, compute_left_milli), 1);
    return supply->niche_price * (unit->free_milli - left_milli) / WHOLE_MILLI +
           (unit_idle(unit) ? forecast->opening_price : 0);
}

static double auto_cost(void *context, const struct choice *choice)
{
    const struct valuer *valuer = context;
    const struct forecast *forecast = &valuer->forecast;
    const struct host *host = choice->host;
    /* Do not cache the appraisal of a partial placement's copy of a host. */
    struct appraisal passing;
    bool copied = host != valuer->pool->hosts[host->place];
    struct appraisal *before = copied ? &passing : &valuer->appraisals[host->place];
    if (copied || before->revision != host->revision)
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

static void read_workload(struct valuer *valuer, const struct workload *workload)
{
    const struct pool *pool = valuer->pool;
    forecast_read(&valuer->forecast, workload, pool);
    memset(valuer->appraisals, 0, pool->host_count * sizeof *valuer->appraisals);
    valuer->workload = workload;
    valuer->edition++;
    valuer->read_at = workload->seen;
    uint64_t due = MIN(workload->seen * GROWTH_PER_FORECAST,
                       workload->seen + pool->unit_count / FORECASTS_PER_POOL);
    valuer->stale_at = MAX(due, workload->seen + 1);
}

struct scorer scorer_auto(struct pool *pool, const struct workload *workload)
{
    struct valuer *valuer = pool->valuer;
    if (!valuer) {
        valuer = pool->valuer = xcalloc(1, sizeof *valuer);
        valuer->pool = pool;
        valuer->appraisals = xcalloc(pool->host_count, sizeof *valuer->appraisals);
    }
    if (valuer->workload != workload || workload->seen < valuer->read_at ||
        workload->seen >= valuer->stale_at)
        read_workload(valuer, workload);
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
