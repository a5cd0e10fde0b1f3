/* forecast.h - the workload model applied to a pool: what will come, and what will be scarce. */
#pragma once
#include "place/budget.h"
#include "place/fragmentation.h"
#include "place/pool_state.h"

/* The forecast for one kind of unit. */
struct supply {
    struct fragmentation *gaps; /* kinds of one size share it */
    size_t first_of_size;
    struct prospect idle;
    double free_cards;
    double niche_price; /* of taking one whole unit */
};

/* What a host has left, apart from the gaps in its cards. A size that is unknown is INT64_MAX. */
struct spare {
    int64_t cpu_milli, ram_mib;
    int idle_units;
};

/* Zero is the empty forecast. */
struct forecast {
    struct supply *supplies; /* by kind */
    size_t supply_count;
    struct budget cpu, ram;
    struct gang gangs[WORKLOAD_MAX_GANGS + 1];
    double gang_prices[WORKLOAD_MAX_GANGS + 1]; /* of room for one */
    size_t gang_count;
    double opening_price; /* of putting the first share on a card */
};

/* Replaces the last forecast. Keeps no pointer to the workload or the pool. */
void forecast_read(struct forecast *forecast, const struct workload *workload,
                   const struct pool *pool);
void forecast_clear(struct forecast *forecast);

static inline struct spare spare_of(const struct host *host)
{
    return (struct spare){host->free_cpu_milli, host->free_ram_mib, host->idle_units};
}

/* How many such gangs would fit. It is a small number, so counting beats three divisions. */
static inline int spare_gangs(const struct spare *spare, const struct gang *gang)
{
    int room = 0;
    while ((room + 1) * gang->gpus <= spare->idle_units &&
           (room + 1) * gang->cpu_milli <= spare->cpu_milli &&
           (room + 1) * gang->ram_mib <= spare->ram_mib)
        room++;
    return room;
}
