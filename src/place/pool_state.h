/* pool_state.h - the inside of a pool, for the engine's own files. */
#pragma once
#include "base/map.h"
#include "place/host.h"
#include "place/pool.h"

/* Units that only --pin, --where and --prefer can tell apart, represented by the first of them. */
struct kind {
    const struct node *node;
    const struct gpu *gpu;
    const struct mig_slice *slice;
    int64_t memory_mib, usable_mib, sold_mib; /* each may be UNKNOWN */
    int model;                                /* the first kind of this name and MIG profile */
};

struct pool {
    struct host **hosts;
    size_t host_count, unit_count;
    struct map by_name;
    struct kind *kinds;
    size_t kind_count;
    bool driver_trusted; /* cards count as healthy while their driver is down */

    /* Made on first use, and dropped when a node is added. A copy has neither. */
    struct index *index;
    struct valuer *valuer;
    size_t full_passes; /* placements that scored every host, without an index */
};

/* NULL if the pool lacks it. */
struct host *pool_host(const struct pool *pool, const char *name);

/* A copy with every temporary obstacle removed. */
struct pool *pool_emptied(const struct pool *pool);
