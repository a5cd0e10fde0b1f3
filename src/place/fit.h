/* fit.h - whether one task may have one unit, and if not, what is in the way. */
#pragma once
#include "place/pool_state.h"

/* In the order in which they are checked. */
enum obstacle {
    OBSTACLE_NONE,

    /* The unit does not suit the request. */
    OBSTACLE_NOT_GRANTED,
    OBSTACLE_NOT_PINNED,
    OBSTACLE_MASKED,
    OBSTACLE_UNHEALTHY,
    OBSTACLE_NO_SLICES,
    OBSTACLE_VENDOR,
    OBSTACLE_MODEL,
    OBSTACLE_PROFILE,
    OBSTACLE_SIZE_UNKNOWN,
    OBSTACLE_TOO_SMALL,
    OBSTACLE_CONSTRAINT,
    OBSTACLE_BEYOND_GRANT,
    OBSTACLE_MODE_FIXED,
    OBSTACLE_PROHIBITED,
    OBSTACLE_ONE_PROCESS,

    /* The unit suits the request, but is not available now. */
    OBSTACLE_DRIVER_DOWN,
    OBSTACLE_HELD,
    OBSTACLE_WITHHELD,
    OBSTACLE_OUTSIDER,
    OBSTACLE_MEMORY_TAKEN,
    OBSTACLE_COMPUTE_TAKEN,
    OBSTACLE_RAM_TAKEN,
};

static inline bool obstacle_passes(enum obstacle obstacle)
{
    return obstacle >= OBSTACLE_DRIVER_DOWN;
}

/* One task of a group, being fitted to one pool. */
struct ask {
    const struct pool *pool;
    const struct request *request;
    const struct task_group *group;
    int model; /* unless UNKNOWN, the only model that the task may have */
    bool share;
    bool picky; /* the task distinguishes units of one kind, or names its host */
    uint64_t kinds_judged, kinds_suited; /* a cache, with a bit for each of the first 64 kinds */
};

struct ask ask_make(const struct pool *pool, const struct request *request,
                    const struct task_group *group);

/* A unit that the task may have. */
struct candidate {
    const struct unit *unit;
    struct take take;
    int pin; /* from pins_resolve */
};

/* Whether the task may use the host. A task with cards has its constraints checked on the cards. */
bool fit_host_suits(const struct ask *ask, const struct host *host);

/* Whether the host suits the task, is open, and has the CPUs and RAM. */
bool fit_host(const struct ask *ask, const struct host *host);

/* Fills `candidates`, which has room for each of the host's units, and gives their number. */
size_t fit_candidates(struct ask *ask, const struct host *host, struct candidate *candidates);

/* The first obstacle at a unit, ignoring pins. Sets *take if there is none, or it is temporary. */
enum obstacle fit_unit(struct ask *ask, const struct host *host, const struct unit *unit,
                       struct take *take);

/* The first obstacle that follows from a unit's kind alone. */
enum obstacle fit_kind(const struct card_needs *cards, const struct kind *kind);

/* The first of the constraints that the unit fails, or NULL. */
const struct constraint *fit_failed_constraint(const struct card_needs *cards,
                                               const struct node *node, const struct gpu *gpu,
                                               const struct mig_slice *slice);

/* The outside processes on the unit's memory that count for this request. The text is borrowed. */
struct marks fit_outsiders(const struct ask *ask, const struct host *host, const struct unit *unit);

/* What a share may have of the unit's memory now. */
int64_t fit_free_mib(const struct ask *ask, const struct host *host, const struct unit *unit);

/* Why the unit's compute mode cannot be changed, or NULL if it can. */
const char *fit_mode_fixed(const struct host *host, const struct unit *unit);

/* Whether giving the unit to the request means changing its compute mode. */
bool fit_changes_mode(const struct request *request, const struct unit *unit);
