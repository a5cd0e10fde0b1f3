/* host.h - a node as the engine keeps it: its units, and what is taken of each. */
#pragma once
#include "inventory/node.h"
#include "place/pool.h"
#include "request/request.h"

#define HOST_MAX_UNITS (NODE_MAX_GPUS * 8)

/* A card of unknown size is counted as if it had this many MiB, so that percentages add up. */
#define NOTIONAL_MIB WHOLE_MILLI

/* What one task takes of one unit. */
struct take {
    int64_t memory_mib;
    int compute_milli;
    bool whole;
};

struct hold {
    const char *holder;
    struct take take;
    int max_tenants;
};

/* What the pool's caller has set on a unit. The texts are owned, and may be NULL. */
struct marks {
    int64_t outside_mib;
    char *blocker, *withheld, *mode_lock;
    enum withhold_term term; /* of `withheld` */
};

/* A card or a MIG slice. A card with MIG on and no slices is also a unit, which suits nothing. */
struct unit {
    /* Set by host_refresh. The compute instances of one GPU instance share its memory, so they
     * have one `bank`, and a hold on any of them counts against all. */
    int64_t free_mib; /* not counting outsiders; negative if over-committed */
    int free_milli;   /* the same in thousandths, rounded down, and at least 0 */
    int free_compute_milli;
    int bank_holds;
    bool held_whole;
    bool ordinary; /* healthy, in default mode, with memory of its own, and with no mark or limit */

    bool in_job;       /* an earlier task of the job being placed has its bank */
    bool excluded;     /* by pool_confine */
    bool sized;        /* if not, `size_mib` is NOTIONAL_MIB */
    bool limited;      /* to a share of it, by pool_confine */
    int kind, model;   /* places in the pool's kinds */
    int bank;          /* the place of the first unit with this memory */
    int64_t size_mib;  /* less what the driver keeps */
    int64_t worth;     /* by memory, then compute capability */
    struct take limit; /* the most that may be handed out */
    const struct gpu *gpu;
    const struct mig_slice *slice;
    struct hold *holds;
    size_t hold_count;
    struct marks marks;
};

struct host {
    /* Set by host_refresh. An unknown size is INT64_MAX, so it never runs out. */
    int64_t free_cpu_milli, free_ram_mib;
    int idle_units;    /* with no hold on their bank */
    int widest_milli;  /* no share of more thousandths fits a unit; 0 if none has memory free */
    double free_cards; /* the sum of the units' free fractions */

    bool has_topology;  /* links or NUMA nodes tell some pairs of its cards from others */
    bool uniform;       /* its units are whole cards of one kind */
    bool excluded;      /* by pool_confine */
    const char *closed; /* the reason given to pool_close, or NULL */
    enum withhold_term closed_term;
    int job_family;    /* of the units that the job being placed has here, or UNKNOWN */
    size_t place;      /* in the pool */
    uint64_t revision; /* grows with every change */
    const struct node *node;
    int64_t cpu_milli, ram_mib;           /* what may be handed out, or UNKNOWN */
    int64_t used_cpu_milli, used_ram_mib; /* by tasks; shares of unified memory come on top */
    size_t unit_count;
    struct unit units[];
};

/* Leaves each unit's kind and model, and `uniform`, to the pool. */
struct host *host_new(const struct node *node);
struct host *host_copy(const struct host *host);
void host_free(struct host *host);

/* Call after any change. */
void host_refresh(struct host *host);

/* Drops every hold, outsider and withholding. */
void host_empty(struct host *host);

/* The unit with this UUID, or NULL. */
struct unit *host_find(struct host *host, const char *uuid);

/* How well two units are linked: NVLink, then its lanes, then PCIe, then NUMA. Sums over the pairs
 * of a set keep that order. Slices have no links. */
int64_t host_link_strength(const struct host *host, const struct unit *a, const struct unit *b);

/* The strength of one NVLink, and so a divisor that counts them in a sum. */
#define NVLINK_STRENGTH (INT64_C(1) << 46)

static inline const char *unit_uuid(const struct unit *unit)
{
    return unit->slice ? unit->slice->uuid : unit->gpu->uuid;
}

/* A job's units on a host are of one family. One process cannot use two vendors' masks, and CUDA
 * hides whole cards once it sees a slice. */
enum unit_family { FAMILY_NVIDIA, FAMILY_AMD, FAMILY_MIG, FAMILY_COUNT };

static inline enum unit_family unit_family(const struct unit *unit)
{
    return unit->slice ? FAMILY_MIG : unit->gpu->vendor == VENDOR_AMD ? FAMILY_AMD : FAMILY_NVIDIA;
}

static inline bool unit_healthy(const struct unit *unit)
{
    return unit->gpu->health == HEALTH_HEALTHY && !(unit->slice && *unit->slice->fault);
}

static inline bool unit_idle(const struct unit *unit)
{
    return unit->bank_holds == 0;
}

/* Whether a later job could have the whole unit. */
static inline bool unit_spare(const struct unit *unit)
{
    return unit_idle(unit) && unit_healthy(unit) && !unit->marks.blocker;
}

/* `memory_mib` in thousandths of the unit, rounded up. */
static inline int unit_milli(const struct unit *unit, int64_t memory_mib)
{
    return (int)((memory_mib * WHOLE_MILLI + unit->size_mib - 1) / unit->size_mib);
}

static inline bool unit_unified(const struct unit *unit)
{
    return unit->gpu->unified_memory && !unit->slice && unit->sized;
}
