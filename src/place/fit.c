#include "place/fit.h"

#include <strings.h>

#include "base/text.h"
#include "inventory/model.h"
#include "place/pins.h"

/* Outsiders that block nothing, such as a display server, may hold this part of a card without
 * shrinking percentages of it. Otherwise two halves would never fit a workstation's card. */
#define UNHEEDED_MILLI 50

struct ask ask_make(const struct pool *pool, const struct request *request,
                    const struct task_group *group)
{
    const struct card_needs *cards = &group->cards;
    return (struct ask){
        .pool = pool,
        .request = request,
        .group = group,
        .model = UNKNOWN,
        .share = card_needs_share(cards),
        .picky = request->masked || request->mode != COMPUTE_MODE_UNKNOWN || group->hosts.count ||
                 request->refusals.count || cards->pins.count || cards->constraint_count ||
                 cards->affinity_count,
    };
}

static bool is_at_least(const struct kind *kind, int64_t has_mib, struct size size)
{
    return !size.mib || has_mib >= size.mib || (size.in_gib && kind->sold_mib >= size.mib);
}

enum obstacle fit_kind(const struct card_needs *cards, const struct kind *kind)
{
    if (cards->vendor && strcasecmp(cards->vendor, vendor_name(kind->gpu->vendor)) != 0)
        return OBSTACLE_VENDOR;
    if (cards->models.count && !model_is_among(kind->gpu->name, &cards->models))
        return OBSTACLE_MODEL;
    if (cards->mig_profile &&
        (!kind->slice || strcasecmp(cards->mig_profile, kind->slice->profile) != 0))
        return OBSTACLE_PROFILE;
    if (!is_at_least(kind, kind->memory_mib, cards->vram) ||
        !is_at_least(kind, kind->usable_mib, cards->share))
        return kind->memory_mib == UNKNOWN ? OBSTACLE_SIZE_UNKNOWN : OBSTACLE_TOO_SMALL;
    return OBSTACLE_NONE;
}

static bool kind_suits(struct ask *ask, int kind)
{
    uint64_t bit = kind < 64 ? UINT64_C(1) << kind : 0;
    if (ask->kinds_judged & bit)
        return ask->kinds_suited & bit;
    bool suits = fit_kind(&ask->group->cards, &ask->pool->kinds[kind]) == OBSTACLE_NONE;
    ask->kinds_judged |= bit;
    ask->kinds_suited |= suits ? bit : 0;
    return suits;
}

const struct constraint *fit_failed_constraint(const struct card_needs *cards,
                                               const struct node *node, const struct gpu *gpu,
                                               const struct mig_slice *slice)
{
    for (size_t i = 0; i < cards->constraint_count; i++) {
        if (!constraint_holds(cards->constraints[i], node, gpu, slice))
            return cards->constraints[i];
    }
    return NULL;
}

/* What a share takes of a unit of `size_mib`, supposing that it suits. */
static struct take fit_share(const struct card_needs *cards, int64_t size_mib)
{
    /* Rounding down lets two halves fit a card of odd size. */
    int milli = cards->memory_milli ? cards->memory_milli : cards->compute_milli;
    int64_t memory_mib =
        cards->share.mib ? MIN(cards->share.mib, size_mib) : MAX(size_mib * milli / WHOLE_MILLI, 1);
    return (struct take){memory_mib, cards->compute_milli, false};
}

static enum compute_mode resting_mode(const struct unit *unit)
{
    enum compute_mode mode = unit->gpu->compute_mode;
    return mode == COMPUTE_MODE_UNKNOWN ? COMPUTE_MODE_DEFAULT : mode;
}

bool fit_changes_mode(const struct request *request, const struct unit *unit)
{
    return request->mode != COMPUTE_MODE_UNKNOWN && request->mode != resting_mode(unit);
}

const char *fit_mode_fixed(const struct host *host, const struct unit *unit)
{
    if (unit->slice)
        return "a MIG slice's mode cannot be set";
    if (unit->gpu->compute_mode == COMPUTE_MODE_UNKNOWN)
        return "it has no compute mode to set";
    if (unit->marks.mode_lock)
        return unit->marks.mode_lock;
    if (unit->limited)
        return "the enclosing job has only a share of it";
    return host->node->may_set_modes ? NULL : "setting a compute mode needs root";
}

static enum obstacle fit_mode(const struct ask *ask, const struct host *host,
                              const struct unit *unit)
{
    const struct request *request = ask->request;
    bool changes = fit_changes_mode(request, unit);
    if (changes && fit_mode_fixed(host, unit))
        return OBSTACLE_MODE_FIXED;
    enum compute_mode mode = changes ? request->mode : resting_mode(unit);
    if (mode == COMPUTE_MODE_PROHIBITED)
        return OBSTACLE_PROHIBITED;
    /* Under MPS the one process is its server, which has many clients. */
    if (mode != COMPUTE_MODE_DEFAULT && !unit->gpu->mps && (ask->share || request->max_tenants > 1))
        return OBSTACLE_ONE_PROCESS;
    return OBSTACLE_NONE;
}

static bool in_mask(const struct request *request, const struct unit *unit)
{
    return !request->masked || strings_contain(&request->mask, unit->gpu->uuid) ||
           strings_contain(&request->mask, unit_uuid(unit));
}

static enum obstacle fit_nature(struct ask *ask, const struct host *host, const struct unit *unit,
                                struct take *take)
{
    const struct card_needs *cards = &ask->group->cards;
    const struct gpu *gpu = unit->gpu;
    if (unit->excluded)
        return OBSTACLE_NOT_GRANTED;
    if (!in_mask(ask->request, unit))
        return OBSTACLE_MASKED;
    if (!*unit_uuid(unit) || (unit->slice && *unit->slice->fault) ||
        (gpu->health != HEALTH_HEALTHY && host->node->driver_state == DRIVER_OK))
        return OBSTACLE_UNHEALTHY;
    if (gpu->mig_mode == MIG_ENABLED && !unit->slice)
        return OBSTACLE_NO_SLICES;
    if (!kind_suits(ask, unit->kind))
        return fit_kind(cards, &ask->pool->kinds[unit->kind]);
    if (fit_failed_constraint(cards, host->node, gpu, unit->slice))
        return OBSTACLE_CONSTRAINT;
    *take = ask->share ? fit_share(cards, unit->size_mib) : unit->limit;
    if (take->memory_mib > unit->limit.memory_mib ||
        take->compute_milli > unit->limit.compute_milli)
        return OBSTACLE_BEYOND_GRANT;
    return fit_mode(ask, host, unit);
}

static bool may_join(const struct request *request, const struct unit *unit)
{
    if (request->max_tenants <= unit->bank_holds || unit->hold_count != (size_t)unit->bank_holds)
        return false;
    for (size_t i = 0; i < unit->hold_count; i++) {
        if (!unit->holds[i].take.whole || unit->holds[i].max_tenants <= unit->bank_holds)
            return false;
    }
    return true;
}

/* The outsiders on any compute instance use the memory of them all. */
static struct marks bank_outsiders(const struct host *host, const struct unit *unit)
{
    struct marks total = {.outside_mib = MAX(unit->marks.outside_mib, 0),
                          .blocker = unit->marks.blocker};
    for (size_t i = (size_t)unit->bank; unit->slice && i < host->unit_count; i++) {
        const struct unit *other = &host->units[i];
        if (other->gpu != unit->gpu)
            break;
        if (other == unit || other->bank != unit->bank)
            continue;
        total.outside_mib += MAX(other->marks.outside_mib, 0);
        total.blocker = total.blocker ? total.blocker : other->marks.blocker;
    }
    return total;
}

struct marks fit_outsiders(const struct ask *ask, const struct host *host, const struct unit *unit)
{
    if (ask->request->ignore_outsiders)
        return (struct marks){0};
    struct marks outsiders = bank_outsiders(host, unit);
    bool slight = !outsiders.blocker && !ask->group->cards.share.mib &&
                  outsiders.outside_mib <= unit->size_mib * UNHEEDED_MILLI / WHOLE_MILLI;
    if (slight || !unit->sized)
        outsiders.outside_mib = 0;
    return outsiders;
}

int64_t fit_free_mib(const struct ask *ask, const struct host *host, const struct unit *unit)
{
    /* Outsiders fill the part beyond a confined pool's limit first. */
    int64_t beyond_mib = unit->size_mib - unit->limit.memory_mib;
    int64_t outside_mib = fit_outsiders(ask, host, unit).outside_mib;
    return unit->free_mib - MAX(outside_mib - beyond_mib, 0);
}

static enum obstacle fit_room(const struct ask *ask, const struct host *host,
                              const struct unit *unit, const struct take *take)
{
    if (unit->gpu->health != HEALTH_HEALTHY && !ask->pool->driver_trusted)
        return OBSTACLE_DRIVER_DOWN;
    if (take->whole ? !unit_idle(unit) && !may_join(ask->request, unit) : unit->held_whole)
        return OBSTACLE_HELD;
    if (unit->marks.withheld)
        return OBSTACLE_WITHHELD;

    /* Nothing is known to fit beside outsiders whose size, or whose card's, is unknown. */
    bool all = take->memory_mib == unit->size_mib;
    bool measured = unit->sized && unit->marks.outside_mib != UNKNOWN;
    if ((all || !measured) && fit_outsiders(ask, host, unit).blocker)
        return OBSTACLE_OUTSIDER;
    if (take->whole)
        return OBSTACLE_NONE;
    if (take->memory_mib > (all ? unit->free_mib : fit_free_mib(ask, host, unit)))
        return OBSTACLE_MEMORY_TAKEN;
    if (take->compute_milli > unit->free_compute_milli)
        return OBSTACLE_COMPUTE_TAKEN;
    if (unit_unified(unit) &&
        take->memory_mib * ask->group->gpus + ask->group->ram_mib > host->free_ram_mib)
        return OBSTACLE_RAM_TAKEN;
    return OBSTACLE_NONE;
}

enum obstacle fit_unit(struct ask *ask, const struct host *host, const struct unit *unit,
                       struct take *take)
{
    enum obstacle obstacle = fit_nature(ask, host, unit, take);
    return obstacle ? obstacle : fit_room(ask, host, unit, take);
}

/* A fast fit_unit, for the common case of an ordinary unit and an ask that is not picky. */
static bool fits_plainly(struct ask *ask, const struct unit *unit, struct take *take)
{
    if (!ask->share) {
        *take = unit->limit;
        return (unit_idle(unit) || may_join(ask->request, unit)) && kind_suits(ask, unit->kind);
    }
    *take = fit_share(&ask->group->cards, unit->size_mib);
    return take->memory_mib <= unit->free_mib && take->compute_milli <= unit->free_compute_milli &&
           kind_suits(ask, unit->kind);
}

bool fit_host_suits(const struct ask *ask, const struct host *host)
{
    const struct task_group *group = ask->group;
    if (host->excluded || !ask->picky)
        return !host->excluded;
    return (!group->hosts.count || strings_contain(&group->hosts, host->node->name)) &&
           !request_refusal(ask->request, host->node->name) &&
           (group->gpus || !fit_failed_constraint(&group->cards, host->node, NULL, NULL));
}

bool fit_host(const struct ask *ask, const struct host *host)
{
    const struct task_group *group = ask->group;
    return (!group->cpu_milli || group->cpu_milli <= host->free_cpu_milli) &&
           (!group->ram_mib || group->ram_mib <= host->free_ram_mib) && !host->closed &&
           fit_host_suits(ask, host);
}

static bool open_to_job(const struct ask *ask, const struct host *host, const struct unit *unit)
{
    return !unit->in_job && (ask->model == UNKNOWN || ask->model == unit->model) &&
           (host->job_family == UNKNOWN || host->job_family == (int)unit_family(unit));
}

size_t fit_candidates(struct ask *ask, const struct host *host, struct candidate *candidates)
{
    const struct card_needs *cards = &ask->group->cards;
    int pin_of[HOST_MAX_UNITS];
    bool pinned = cards->pins.count > 0;
    if (pinned && pins_resolve(host, cards, pin_of, NULL) < 0)
        return 0;

    size_t count = 0;
    for (size_t i = 0; i < host->unit_count; i++) {
        const struct unit *unit = &host->units[i];
        struct candidate *next = &candidates[count];
        next->unit = unit;
        next->pin = pinned ? pin_of[i] : UNKNOWN;
        if (pinned && next->pin == UNKNOWN)
            continue;
        bool fits = unit->ordinary && !unit->slice && !ask->picky
                        ? fits_plainly(ask, unit, &next->take)
                        : fit_unit(ask, host, unit, &next->take) == OBSTACLE_NONE;
        count += fits && open_to_job(ask, host, unit);
    }
    return count;
}
