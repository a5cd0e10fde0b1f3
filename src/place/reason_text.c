#include "place/reason_text.h"

#include <inttypes.h>

#define HOLDERS_NAMED 4

void reason_add_label(const struct pool *pool, const struct host *host, const struct unit *unit,
                      struct text *text)
{
    if (pool->host_count > 1)
        text_addf(text, "%s ", host->node->name);
    text_addf(text, "GPU %d", unit->gpu->index);
    if (unit->slice)
        text_addf(text, " MIG %d", unit->slice->index);
    if (*unit->gpu->name && unit->slice)
        text_addf(text, " (%s, %s)", unit->gpu->name, unit->slice->profile);
    else if (*unit->gpu->name)
        text_addf(text, " (%s)", unit->gpu->name);
}

static struct label percent_label(int milli)
{
    return milli_label((int64_t)MAX(milli, 0) * 100);
}

void reason_add_need(const struct task_group *group, struct text *text)
{
    const struct card_needs *cards = &group->cards;
    if (cards->share.mib)
        text_addf(text, "%" PRId64 " MiB", cards->share.mib);
    else if (cards->memory_milli)
        text_addf(text, "%s%%", percent_label(cards->memory_milli).text);
    if (cards->compute_milli)
        text_addf(text, "%s%s%% of the compute",
                  cards->share.mib || cards->memory_milli ? " and " : "",
                  percent_label(cards->compute_milli).text);
    if (card_needs_share(cards))
        text_add(text, group->gpus > 1 ? " of each of " : " of ");
    text_addf(text, "%d %s%s", group->gpus, cards->mig_profile ? "MIG slice" : "card",
              plural(group->gpus));
    if (cards->mig_profile)
        text_addf(text, " of profile %.40s", cards->mig_profile);
    if (cards->vram.mib)
        text_addf(text, " of at least %" PRId64 " MiB", cards->vram.mib);
    if (cards->same_model)
        text_add(text, " of the same model");
    if (cards->nvlink && group->gpus > 1)
        text_add(text, " joined by NVLink");
}

static void add_holders(const struct host *host, const struct unit *unit, struct text *text)
{
    int named = 0;
    for (const struct unit *other = host->units; other < host->units + host->unit_count; other++) {
        for (size_t i = 0; other->bank == unit->bank && i < other->hold_count; i++) {
            if (named < HOLDERS_NAMED)
                text_addf(text, "%s%s", named++ ? ", " : "", other->holds[i].holder);
        }
    }
    if (unit->bank_holds > named)
        text_addf(text, " and %d more", unit->bank_holds - named);
    if ((size_t)unit->bank_holds > unit->hold_count)
        text_add(text, " (its GPU instance's slices share their memory)");
}

static void add_amount(const struct unit *unit, int64_t memory_mib, struct text *text)
{
    if (unit->sized)
        text_addf(text, "%" PRId64 " MiB", MAX(memory_mib, 0));
    else
        text_addf(text, "%s%%", percent_label((int)memory_mib).text);
}

static void add_memory_taken(const struct ask *ask, const struct host *host,
                             const struct unit *unit, const struct take *take, struct text *text)
{
    struct marks outsiders = fit_outsiders(ask, host, unit);
    text_add(text, "has ");
    add_amount(unit, fit_free_mib(ask, host, unit), text);
    text_add(text, " free, less than the ");
    add_amount(unit, take->memory_mib, text);
    text_add(text, " asked for");
    if (!unit_idle(unit)) {
        text_add(text, ", with ");
        add_amount(unit, unit->limit.memory_mib - unit->free_mib, text);
        text_add(text, " held by ");
        add_holders(host, unit, text);
    }
    if (outsiders.outside_mib)
        text_addf(text, ", with %" PRId64 " MiB used outside gpulot%s%s", outsiders.outside_mib,
                  outsiders.blocker ? " by " : "", outsiders.blocker ? outsiders.blocker : "");
}

static void add_busy(const struct ask *ask, const struct host *host, const struct unit *unit,
                     enum obstacle obstacle, const struct take *take, struct text *text)
{
    switch (obstacle) {
    case OBSTACLE_DRIVER_DOWN:
        text_addf(text, "waits for its driver: %s",
                  *host->node->driver_problem ? host->node->driver_problem
                                              : driver_state_name(host->node->driver_state));
        break;
    case OBSTACLE_HELD:
        text_add(text, unit->held_whole ? "held by " : "shared by ");
        add_holders(host, unit, text);
        break;
    case OBSTACLE_WITHHELD:
        text_add(text, unit->marks.withheld);
        break;
    case OBSTACLE_OUTSIDER:
        text_addf(text, "used outside gpulot by %s", fit_outsiders(ask, host, unit).blocker);
        break;
    case OBSTACLE_MEMORY_TAKEN:
        add_memory_taken(ask, host, unit, take, text);
        break;
    case OBSTACLE_COMPUTE_TAKEN:
        text_addf(text, "has %s%% of its compute free, less than the %s%% asked for, beside ",
                  percent_label(unit->free_compute_milli).text,
                  percent_label(take->compute_milli).text);
        add_holders(host, unit, text);
        break;
    default:
        text_addf(text,
                  "uses the host's RAM, of which %" PRId64 " MiB is free, less than the %" PRId64
                  " MiB that the share and --ram come to",
                  MAX(host->free_ram_mib, 0),
                  take->memory_mib * ask->group->gpus + ask->group->ram_mib);
    }
}

static void add_mode(const struct ask *ask, const struct host *host, const struct unit *unit,
                     enum obstacle obstacle, struct text *text)
{
    const char *mode = compute_mode_name(unit->gpu->compute_mode);
    const char *fixed = fit_mode_fixed(host, unit);
    if (obstacle == OBSTACLE_MODE_FIXED) {
        text_addf(text, "is in compute mode %s, not %s, and %s", mode ? mode : "default",
                  compute_mode_name(ask->request->mode), fixed);
        return;
    }
    text_addf(text,
              "is in compute mode %s, which admits %s; --compute-mode default would change it",
              mode,
              obstacle == OBSTACLE_PROHIBITED ? "no process"
                                              : "one process, and so no sharing without MPS");
    if (fixed)
        text_addf(text, ", but %s", fixed);
}

static void add_constraint(const struct ask *ask, const struct host *host, const struct unit *unit,
                           struct text *text)
{
    const struct constraint *failed =
        fit_failed_constraint(&ask->group->cards, host->node, unit->gpu, unit->slice);
    constraint_explain(failed, host->node, unit->gpu, unit->slice, text);
}

static void add_kind(const struct pool *pool, const struct card_needs *cards,
                     const struct unit *unit, enum obstacle obstacle, struct text *text)
{
    int64_t asked_mib = MAX(cards->vram.mib, cards->share.mib);
    if (obstacle == OBSTACLE_VENDOR) {
        text_addf(text, "its vendor is %s, not %.40s", vendor_name(unit->gpu->vendor),
                  cards->vendor);
    } else if (obstacle == OBSTACLE_MODEL) {
        text_add(text, "is not of the model");
        for (size_t i = 0; i < cards->models.count; i++)
            text_addf(text, "%s '%.80s'", i ? " or" : "", cards->models.items[i]);
    } else if (obstacle == OBSTACLE_PROFILE) {
        text_addf(text, "is not a MIG slice of profile %.40s", cards->mig_profile);
    } else if (obstacle == OBSTACLE_SIZE_UNKNOWN) {
        text_addf(text,
                  "its memory size is unknown, so it cannot promise %" PRId64
                  " MiB; ask for all of it, or a percentage",
                  asked_mib);
    } else {
        int64_t memory_mib = pool->kinds[unit->kind].memory_mib;
        text_addf(text, "has %" PRId64 " MiB", memory_mib);
        if (cards->share.mib && unit->size_mib < memory_mib)
            text_addf(text, ", of which the driver leaves %" PRId64 " MiB", unit->size_mib);
        text_addf(text, ", less than the %" PRId64 " MiB asked for", asked_mib);
    }
}

static void add_beyond_grant(const struct unit *unit, const struct take *take, struct text *text)
{
    text_add(text, "the enclosing job has ");
    if (take->memory_mib <= unit->limit.memory_mib) {
        text_addf(text, "%s%% of its compute, less than the %s%% asked for",
                  percent_label(unit->limit.compute_milli).text,
                  percent_label(take->compute_milli).text);
        return;
    }
    add_amount(unit, unit->limit.memory_mib, text);
    text_add(text, " of it, less than the ");
    add_amount(unit, take->memory_mib, text);
    text_add(text, " asked for");
}

void reason_add_obstacle(const struct ask *ask, const struct host *host, const struct unit *unit,
                         enum obstacle obstacle, const struct take *take, struct text *text)
{
    static const char *const plain[] = {
        [OBSTACLE_NOT_GRANTED] = "is not one of the enclosing job's cards",
        [OBSTACLE_NOT_PINNED] = "is not named by --pin",
        [OBSTACLE_MASKED] = "is hidden by the caller's mask of visible devices",
        [OBSTACLE_NO_SLICES] = "has MIG on and no slices",
    };
    const struct gpu *gpu = unit->gpu;
    if (obstacle == OBSTACLE_NONE && unit_idle(unit)) {
        text_add(text, "is free");
    } else if (obstacle == OBSTACLE_NONE) {
        text_add(text, "has room beside ");
        add_holders(host, unit, text);
    } else if (obstacle == OBSTACLE_UNHEALTHY && unit->slice && *unit->slice->fault) {
        text_addf(text, "is unhealthy: %s", unit->slice->fault);
    } else if (obstacle == OBSTACLE_UNHEALTHY) {
        text_addf(text, "is %s%s%s",
                  gpu->health == HEALTH_HEALTHY ? "unidentified" : health_name(gpu->health),
                  *gpu->health_reason ? ": " : "", gpu->health_reason);
    } else if (obstacle < ARRAY_LEN(plain)) {
        text_add(text, plain[obstacle]);
    } else if (obstacle < OBSTACLE_CONSTRAINT) {
        add_kind(ask->pool, &ask->group->cards, unit, obstacle, text);
    } else if (obstacle == OBSTACLE_CONSTRAINT) {
        add_constraint(ask, host, unit, text);
    } else if (obstacle == OBSTACLE_BEYOND_GRANT) {
        add_beyond_grant(unit, take, text);
    } else if (!obstacle_passes(obstacle)) {
        add_mode(ask, host, unit, obstacle, text);
    } else {
        add_busy(ask, host, unit, obstacle, take, text);
    }
}
