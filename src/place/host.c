#include "place/host.h"

#include "base/alloc.h"
#include "base/text.h"
#include "inventory/attribute.h"

static size_t host_bytes(size_t unit_count)
{
    return sizeof(struct host) + unit_count * sizeof(struct unit);
}

static size_t units_of(const struct gpu *gpu)
{
    return gpu->mig_mode == MIG_ENABLED ? MAX(gpu->slice_count, 1) : 1;
}

static int find_bank(const struct host *host, const struct unit *unit)
{
    const struct unit *first = unit;
    if (unit->slice && unit->slice->gpu_instance != UNKNOWN) {
        first = unit - (unit->slice - unit->gpu->slices);
        while (first->slice->gpu_instance != unit->slice->gpu_instance)
            first++;
    }
    return (int)(first - host->units);
}

static void add_unit(struct host *host, const struct gpu *gpu, const struct mig_slice *slice)
{
    int64_t memory_mib = MIN(attribute_memory_mib(host->node, gpu, slice), SIZE_MAX_MIB);
    int capability = MAX(gpu->capability_major, 0) % 64 * 16 + MAX(gpu->capability_minor, 0) % 16;
    struct unit *unit = &host->units[host->unit_count++];
    unit->gpu = gpu;
    unit->slice = slice;
    unit->sized = memory_mib != UNKNOWN;
    unit->size_mib = unit->sized ? MIN(attribute_usable_mib(host->node, gpu, slice), SIZE_MAX_MIB)
                                 : NOTIONAL_MIB;
    /* A card of unknown size may be the best of all. */
    unit->worth = (unit->sized ? memory_mib : SIZE_MAX_MIB) * 1024 + capability;
    unit->limit = (struct take){unit->size_mib, WHOLE_MILLI, true};
    unit->bank = find_bank(host, unit);
}

struct host *host_new(const struct node *node)
{
    size_t count = 0;
    for (size_t i = 0; i < node->gpu_count; i++)
        count += units_of(&node->gpus[i]);
    count = MIN(count, HOST_MAX_UNITS);

    struct host *host = xcalloc(1, host_bytes(count));
    host->node = node;
    host->cpu_milli = node->cpu_milli;
    host->ram_mib = node->ram_mib;
    host->job_family = UNKNOWN;
    host->has_topology = node->links != NULL;
    for (size_t i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        bool sliced = gpu->mig_mode == MIG_ENABLED && gpu->slice_count > 0;
        for (size_t j = 0; j < units_of(gpu) && host->unit_count < count; j++)
            add_unit(host, gpu, sliced ? &gpu->slices[j] : NULL);
        host->has_topology |= gpu->numa_node != UNKNOWN;
    }
    host_refresh(host);
    return host;
}

struct host *host_copy(const struct host *host)
{
    struct host *copy = xmemdup(host, host_bytes(host->unit_count));
    for (size_t i = 0; i < host->unit_count; i++) {
        const struct unit *from = &host->units[i];
        struct unit *to = &copy->units[i];
        to->holds = NULL;
        to->hold_count = 0;
        for (size_t j = 0; j < from->hold_count; j++)
            *ARRAY_PUSH(to->holds, to->hold_count) = from->holds[j];
        to->marks.blocker = xstrdup(from->marks.blocker);
        to->marks.withheld = xstrdup(from->marks.withheld);
        to->marks.mode_lock = xstrdup(from->marks.mode_lock);
    }
    return copy;
}

static void unit_empty(struct unit *unit)
{
    free(TAKE(unit->holds));
    unit->hold_count = 0;
    unit->marks.outside_mib = 0;
    free(TAKE(unit->marks.blocker));
    free(TAKE(unit->marks.withheld));
}

void host_free(struct host *host)
{
    if (!host)
        return;
    for (size_t i = 0; i < host->unit_count; i++) {
        unit_empty(&host->units[i]);
        free(host->units[i].marks.mode_lock);
    }
    free(host);
}

void host_empty(struct host *host)
{
    for (size_t i = 0; i < host->unit_count; i++)
        unit_empty(&host->units[i]);
    host->used_cpu_milli = host->used_ram_mib = 0;
    host->closed = NULL;
    host_refresh(host);
}

static bool is_ordinary(const struct unit *unit)
{
    const struct gpu *gpu = unit->gpu;
    const struct marks *marks = &unit->marks;
    return unit_healthy(unit) && *unit_uuid(unit) && !gpu->unified_memory &&
           (gpu->compute_mode == COMPUTE_MODE_DEFAULT ||
            gpu->compute_mode == COMPUTE_MODE_UNKNOWN) &&
           (unit->slice || gpu->mig_mode != MIG_ENABLED) && !unit->excluded && !unit->limited &&
           !marks->outside_mib && !marks->blocker && !marks->withheld && !marks->mode_lock;
}

/* Counts the unit's holds against its own compute and its bank's memory. */
static void count_holds(struct host *host, struct unit *unit)
{
    struct unit *bank = &host->units[unit->bank];
    for (const struct hold *hold = unit->holds; hold && hold < unit->holds + unit->hold_count;
         hold++) {
        bank->bank_holds++;
        bank->held_whole |= hold->take.whole;
        bank->free_mib -= hold->take.memory_mib;
        unit->free_compute_milli -= hold->take.compute_milli;
        if (!hold->take.whole && unit_unified(unit))
            host->free_ram_mib -= hold->take.memory_mib;
    }
}

void host_refresh(struct host *host)
{
    struct unit *end = host->units + host->unit_count;
    host->revision++;
    host->free_cpu_milli =
        host->cpu_milli == UNKNOWN ? INT64_MAX : host->cpu_milli - host->used_cpu_milli;
    host->free_ram_mib = host->ram_mib == UNKNOWN ? INT64_MAX : host->ram_mib - host->used_ram_mib;
    for (struct unit *unit = host->units; unit < end; unit++) {
        unit->free_mib = unit->bank_holds = 0;
        unit->held_whole = false;
        unit->free_compute_milli = unit->limit.compute_milli;
        count_holds(host, unit);
    }

    host->idle_units = host->widest_milli = 0;
    host->free_cards = 0;
    /* Backwards, since a bank's first unit has the totals that the others copy. */
    for (size_t i = host->unit_count; i-- > 0;) {
        struct unit *unit = &host->units[i];
        const struct unit *bank = &host->units[unit->bank];
        unit->bank_holds = bank->bank_holds;
        unit->held_whole = bank->held_whole;
        unit->free_mib = unit->limit.memory_mib + bank->free_mib;
        unit->ordinary = is_ordinary(unit);
        host->idle_units += unit_idle(unit);
        unit->free_milli = (int)(MAX(unit->free_mib, 0) * WHOLE_MILLI / unit->size_mib);
        if (unit->free_mib <= 0)
            continue;
        host->widest_milli = MAX(host->widest_milli, unit_milli(unit, unit->free_mib + 1));
        host->free_cards += (double)unit->free_mib / (double)unit->size_mib;
    }
}

struct unit *host_find(struct host *host, const char *uuid)
{
    for (size_t i = 0; *uuid && i < host->unit_count; i++) {
        if (string_equal(unit_uuid(&host->units[i]), uuid))
            return &host->units[i];
    }
    return NULL;
}

int64_t host_link_strength(const struct host *host, const struct unit *a, const struct unit *b)
{
    if (a->slice || b->slice || a == b)
        return 0;
    const struct node *node = host->node;
    struct link link =
        node_link(node, (size_t)(a->gpu - node->gpus), (size_t)(b->gpu - node->gpus));
    bool near = a->gpu->numa_node != UNKNOWN && a->gpu->numa_node == b->gpu->numa_node;
    /* Each field has room for the 2,016 pairs of 64 cards. */
    return (link.nvlinks ? NVLINK_STRENGTH : 0) + ((int64_t)link.nvlinks << 26) +
           ((int64_t)link.pcie << 12) + near;
}
