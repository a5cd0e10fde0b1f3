#include "base/alloc.h"
#include "base/text.h"
#include "inventory/attribute.h"
#include "place/index.h"
#include "place/value.h"

struct pool *pool_new(void)
{
    return xcalloc(1, sizeof(struct pool));
}

static void drop_derived(struct pool *pool)
{
    index_free(TAKE(pool->index));
    valuer_free(TAKE(pool->valuer));
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    drop_derived(pool);
    for (size_t i = 0; i < pool->host_count; i++)
        host_free(pool->hosts[i]);
    free(pool->hosts);
    map_clear(&pool->by_name, NULL);
    free(pool->kinds);
    free(pool);
}

static void adopt(struct pool *pool, struct host *host)
{
    host->place = pool->host_count;
    *ARRAY_PUSH(pool->hosts, pool->host_count) = host;
    pool->unit_count += host->unit_count;
    map_put(&pool->by_name, host->node->name, host);
}

struct pool *pool_copy(const struct pool *pool)
{
    struct pool *copy = pool_new();
    for (size_t i = 0; i < pool->host_count; i++)
        adopt(copy, host_copy(pool->hosts[i]));
    for (size_t i = 0; i < pool->kind_count; i++)
        *ARRAY_PUSH(copy->kinds, copy->kind_count) = pool->kinds[i];
    return copy;
}

struct pool *pool_emptied(const struct pool *pool)
{
    struct pool *copy = pool_copy(pool);
    for (size_t i = 0; i < copy->host_count; i++)
        host_empty(copy->hosts[i]);
    copy->driver_trusted = true;
    return copy;
}

static bool same_model(const struct kind *kind, const struct unit *unit)
{
    return kind->gpu->vendor == unit->gpu->vendor &&
           string_equal(kind->gpu->name, unit->gpu->name) && !kind->slice == !unit->slice &&
           (!unit->slice || string_equal(kind->slice->profile, unit->slice->profile));
}

static int intern_kind(struct pool *pool, const struct node *node, const struct unit *unit)
{
    int64_t memory_mib = MIN(attribute_memory_mib(node, unit->gpu, unit->slice), SIZE_MAX_MIB);
    int64_t usable_mib = unit->sized ? unit->size_mib : UNKNOWN;
    int model = (int)pool->kind_count;
    for (size_t i = 0; i < pool->kind_count; i++) {
        if (!same_model(&pool->kinds[i], unit))
            continue;
        if (pool->kinds[i].memory_mib == memory_mib && pool->kinds[i].usable_mib == usable_mib)
            return (int)i;
        model = pool->kinds[i].model;
    }
    int64_t sold_gib = attribute_nominal_gib(node, unit->gpu, unit->slice);
    *ARRAY_PUSH(pool->kinds, pool->kind_count) =
        (struct kind){node,       unit->gpu,  unit->slice,
                      memory_mib, usable_mib, sold_gib == UNKNOWN ? UNKNOWN : sold_gib * 1024,
                      model};
    return (int)pool->kind_count - 1;
}

void pool_add_node(struct pool *pool, const struct node *node)
{
    drop_derived(pool);
    struct host *host = host_new(node);
    host->uniform = true;
    for (struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
        unit->kind = intern_kind(pool, node, unit);
        unit->model = pool->kinds[unit->kind].model;
        host->uniform &= !unit->slice && unit->kind == host->units[0].kind;
    }
    adopt(pool, host);
}

void pool_list_hosts(const struct pool *pool, struct strings *names)
{
    for (size_t i = 0; i < pool->host_count; i++)
        strings_add(names, pool->hosts[i]->node->name);
}

struct host *pool_host(const struct pool *pool, const char *name)
{
    return map_get(&pool->by_name, name);
}

static void changed(struct pool *pool, struct host *host)
{
    host_refresh(host);
    if (pool->index)
        index_update(pool->index, host);
}

/* What a grant has of a unit. The card's size may have been learnt or lost since it was made. */
static struct take take_of(const struct unit *unit, const struct grant_gpu *gpu)
{
    if (gpu->whole)
        return (struct take){unit->size_mib, WHOLE_MILLI, true};
    int64_t memory_mib = unit->sized && gpu->share_mib != UNKNOWN
                             ? gpu->share_mib
                             : unit->size_mib * gpu->memory_milli / WHOLE_MILLI;
    return (struct take){memory_mib, gpu->compute_milli, false};
}

static void drop_hold(struct unit *unit, const char *holder)
{
    for (size_t i = 0; i < unit->hold_count; i++) {
        if (!string_equal(unit->holds[i].holder, holder))
            continue;
        memmove(&unit->holds[i], &unit->holds[i + 1],
                (--unit->hold_count - i) * sizeof *unit->holds);
        return;
    }
}

/* Charges the grant if `sign` is 1, and releases it if -1. */
static void apply_grant(struct pool *pool, const struct grant *grant, const char *holder, int sign)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *gpu = &grant->gpus[i];
        struct host *host = pool_host(pool, grant->tasks[gpu->task].host);
        struct unit *unit = host ? host_find(host, gpu->uuid) : NULL;
        if (unit && sign > 0)
            *ARRAY_PUSH(unit->holds, unit->hold_count) =
                (struct hold){holder, take_of(unit, gpu), grant->max_tenants};
        else if (unit)
            drop_hold(unit, holder);
    }
    for (size_t i = 0; i < grant->task_count; i++) {
        struct host *host = pool_host(pool, grant->tasks[i].host);
        if (!host)
            continue;
        host->used_cpu_milli += sign * grant->tasks[i].cpu_milli;
        host->used_ram_mib += sign * grant->tasks[i].ram_mib;
        changed(pool, host);
    }
}

void pool_charge(struct pool *pool, const struct grant *grant, const char *holder)
{
    apply_grant(pool, grant, holder, 1);
}

void pool_release(struct pool *pool, const struct grant *grant, const char *holder)
{
    apply_grant(pool, grant, holder, -1);
}

static void replace(char **text, const char *with)
{
    free(*text);
    *text = xstrdup(with);
}

/* A card's UUID names all its slices. */
static bool is_named(const struct unit *unit, const char *uuid)
{
    return *uuid && (string_equal(unit->gpu->uuid, uuid) || string_equal(unit_uuid(unit), uuid));
}

static void withhold(struct unit *unit, const char *reason, enum withhold_term term)
{
    if (unit->marks.withheld && unit->marks.term > term)
        return;
    replace(&unit->marks.withheld, reason);
    unit->marks.term = term;
}

enum mark { MARK_OUTSIDERS, MARK_WITHHELD, MARK_MODE_LOCK };

static void set_mark(struct pool *pool, const char *name, const char *uuid, enum mark mark,
                     const char *text, int64_t outside_mib, enum withhold_term term)
{
    struct host *host = pool_host(pool, name);
    if (!host)
        return;
    for (struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
        if (!is_named(unit, uuid))
            continue;
        if (mark == MARK_OUTSIDERS) {
            unit->marks.outside_mib = outside_mib;
            replace(&unit->marks.blocker, text);
        } else if (mark == MARK_WITHHELD) {
            withhold(unit, text, term);
        } else {
            replace(&unit->marks.mode_lock, text);
        }
    }
    changed(pool, host);
}

void pool_set_outsiders(struct pool *pool, const char *host, const char *uuid, int64_t memory_mib,
                        const char *blocker)
{
    set_mark(pool, host, uuid, MARK_OUTSIDERS, blocker, memory_mib, WITHHELD_INDEFINITELY);
}

void pool_withhold_for(struct pool *pool, const char *host, const char *uuid, const char *reason,
                       enum withhold_term term)
{
    set_mark(pool, host, uuid, MARK_WITHHELD, reason, 0, term);
}

void pool_withhold(struct pool *pool, const char *host, const char *uuid, const char *reason)
{
    pool_withhold_for(pool, host, uuid, reason, WITHHELD_INDEFINITELY);
}

void pool_withhold_others(struct pool *pool, const struct grant *grant, const char *reason)
{
    for (size_t i = 0; i < pool->host_count; i++) {
        struct host *host = pool->hosts[i];
        for (struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
            if (!grant_find(grant, unit_uuid(unit)))
                withhold(unit, reason, WITHHELD_INDEFINITELY);
        }
        changed(pool, host);
    }
}

void pool_close_for(struct pool *pool, const char *name, const char *reason,
                    enum withhold_term term)
{
    struct host *host = pool_host(pool, name);
    if (!host)
        return;
    host->closed = reason;
    host->closed_term = term;
    AUTO_FREE char *words = xasprintf("its host %s", reason);
    for (size_t i = 0; i < host->unit_count; i++)
        withhold(&host->units[i], words, term);
    changed(pool, host);
}

void pool_close(struct pool *pool, const char *name, const char *reason)
{
    pool_close_for(pool, name, reason, WITHHELD_INDEFINITELY);
}

static bool lift_marks(struct marks *marks, enum withhold_term term)
{
    bool withheld = marks->withheld && marks->term <= term;
    bool outsiders = term == WITHHELD_INDEFINITELY && (marks->outside_mib || marks->blocker);
    if (withheld)
        free(TAKE(marks->withheld));
    if (outsiders) {
        free(TAKE(marks->blocker));
        marks->outside_mib = 0;
    }
    return withheld || outsiders;
}

bool pool_lift(struct pool *pool, enum withhold_term term)
{
    bool any = false;
    for (size_t i = 0; i < pool->host_count; i++) {
        struct host *host = pool->hosts[i];
        bool lifted = host->closed && host->closed_term <= term;
        if (lifted)
            host->closed = NULL;
        for (size_t j = 0; j < host->unit_count; j++)
            lifted = lift_marks(&host->units[j].marks, term) || lifted;
        if (lifted)
            changed(pool, host);
        any = any || lifted;
    }
    return any;
}

void pool_lock_mode(struct pool *pool, const char *host, const char *uuid, const char *reason)
{
    set_mark(pool, host, uuid, MARK_MODE_LOCK, reason, 0, WITHHELD_INDEFINITELY);
}

void pool_each_mark(const struct pool *pool,
                    void (*visit)(const struct unit_marks *marks, void *context), void *context)
{
    for (size_t i = 0; i < pool->host_count; i++) {
        const struct host *host = pool->hosts[i];
        for (const struct unit *unit = host->units; unit < host->units + host->unit_count; unit++) {
            const struct marks *marks = &unit->marks;
            if (marks->outside_mib || marks->blocker || marks->withheld || marks->mode_lock)
                visit(&(struct unit_marks){unit_uuid(unit), marks->outside_mib, marks->blocker,
                                           marks->withheld, marks->mode_lock, marks->term},
                      context);
        }
    }
}

static void confine_host(struct host *host, const struct grant *grant)
{
    int64_t cpu_milli = 0, ram_mib = 0, unified_mib = 0;
    host->excluded = true;
    for (size_t i = 0; i < grant->task_count; i++) {
        if (!string_equal(grant->tasks[i].host, host->node->name))
            continue;
        host->excluded = false;
        cpu_milli += grant->tasks[i].cpu_milli;
        ram_mib += grant->tasks[i].ram_mib;
    }
    for (size_t i = 0; i < host->unit_count; i++)
        host->units[i].excluded = true;
    for (size_t i = 0; i < grant->gpu_count; i++) {
        const struct grant_gpu *gpu = &grant->gpus[i];
        struct unit *unit = host_find(host, gpu->uuid);
        if (!unit || !string_equal(grant->tasks[gpu->task].host, host->node->name))
            continue;
        unit->excluded = false;
        unit->limited = !gpu->whole;
        unit->limit = take_of(unit, gpu);
        if (unit->limit.compute_milli == 0)
            unit->limit.compute_milli = WHOLE_MILLI;
        if (unit->limited && unit_unified(unit))
            unified_mib += unit->limit.memory_mib;
    }
    host->cpu_milli = cpu_milli ? cpu_milli : host->cpu_milli;
    host->ram_mib = ram_mib ? ram_mib + unified_mib : host->ram_mib;
}

void pool_confine(struct pool *pool, const struct grant *grant)
{
    for (size_t i = 0; i < pool->host_count; i++) {
        confine_host(pool->hosts[i], grant);
        changed(pool, pool->hosts[i]);
    }
}

int64_t pool_free_cpu_milli(const struct pool *pool, const char *host)
{
    const struct host *found = pool_host(pool, host);
    return found ? found->free_cpu_milli : 0;
}

int64_t pool_free_ram_mib(const struct pool *pool, const char *host)
{
    const struct host *found = pool_host(pool, host);
    return found ? found->free_ram_mib : 0;
}
