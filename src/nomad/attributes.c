#include "nomad/attributes.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

/* The greatest size that an id list is named for. */
#define ID_LIST_MAX_GIB 1024

static void put(json_t *attributes, const char *name, json_t *value, const char *unit)
{
    json_object_set_new(attributes, name, json_pack("{s:o, s:s?}", "value", value, "unit", unit));
}

/* What a group's cards have in common for one fact. */
struct common {
    int64_t least;
    bool any, unlike;
};

static void common_add(struct common *common, int64_t value)
{
    common->unlike = common->unlike || (common->any && value != common->least);
    common->least = common->any ? MIN(common->least, value) : value;
    common->any = true;
}

/* UNKNOWN is below every real value, so one card that does not report makes the minimum unknown. */
static bool common_known(struct common common)
{
    return common.any && common.least != UNKNOWN;
}

static void put_remembered(json_t *attributes, const struct group *group)
{
    struct common memory = {0}, tenths = {0}, unified = {0};
    for (size_t i = 0; i < group->device_count; i++) {
        const struct layout_entry *entry = group->devices[i].entry;
        common_add(&memory, device_memory_mib(entry));
        common_add(&unified, entry->unified_memory);
        common_add(&tenths, entry->capability_major == UNKNOWN
                                ? UNKNOWN
                                : (int64_t)entry->capability_major * 10 + entry->capability_minor);
    }
    if (common_known(memory))
        put(attributes, "memory", json_integer(memory.least), "MiB");
    if (common_known(tenths))
        put(attributes, "compute_capability", json_real((double)tenths.least / 10), NULL);
    if (unified.least)
        put(attributes, "unified_memory", json_true(), NULL);

    /* These two decide the group, so all its cards agree on them. */
    const struct layout_entry *first = group->devices[0].entry;
    if (first->shares)
        put(attributes, "shares_per_gpu", json_integer(first->shares), NULL);
    if (*first->mig_profile)
        put(attributes, "mig_profile", json_from_bytes(first->mig_profile), NULL);
}

/* The figures are nomad-device-nvidia's, which jobs compare with, and not PCIe's true rates. */
static int64_t pci_bandwidth_mb_s(const struct meters *meters)
{
    if (meters->pcie_generation < 3 || meters->pcie_generation > 6 || meters->pcie_lanes == UNKNOWN)
        return UNKNOWN;
    return meters->pcie_lanes * (meters->pcie_generation - 2) * 1024;
}

/* Considers only the cards that answer, since no job is placed on the others. */
static void put_metered(json_t *attributes, const struct group *group, const struct node *node)
{
    enum { BAR1, POWER, CORES_CLOCK, MEMORY_CLOCK, BANDWIDTH, DISPLAY, PERSISTENCE, FACT_COUNT };
    static const struct {
        const char *name, *unit; /* with no unit, it is NVML's number for a state, as a string */
    } facts[FACT_COUNT] = {
        [BAR1] = {"bar1", "MiB"},
        [POWER] = {"power", "W"},
        [CORES_CLOCK] = {"cores_clock", "MHz"},
        [MEMORY_CLOCK] = {"memory_clock", "MHz"},
        [BANDWIDTH] = {"pci_bandwidth", "MB/s"},
        [DISPLAY] = {"display_state", NULL},
        [PERSISTENCE] = {"persistence_mode", NULL},
    };
    struct common commons[FACT_COUNT] = {0};
    for (size_t i = 0; i < group->device_count; i++) {
        const struct gpu *gpu = node_find(node, group->devices[i].entry->uuid, NULL);
        if (!gpu || gpu->health != HEALTH_HEALTHY)
            continue;
        const struct meters *meters = &gpu->meters;
        common_add(&commons[BAR1], meters->bar1_mib);
        common_add(&commons[POWER], watts_of(meters->power_limit_mw));
        common_add(&commons[CORES_CLOCK], meters->max_core_clock_mhz);
        common_add(&commons[MEMORY_CLOCK], meters->max_memory_clock_mhz);
        common_add(&commons[BANDWIDTH], pci_bandwidth_mb_s(meters));
        common_add(&commons[DISPLAY], meters->display_attached);
        common_add(&commons[PERSISTENCE], meters->persistence_on);
    }
    for (size_t i = 0; i < FACT_COUNT; i++) {
        if (common_known(commons[i]) && facts[i].unit)
            put(attributes, facts[i].name, json_integer(commons[i].least), facts[i].unit);
        else if (common_known(commons[i]) && !commons[i].unlike)
            put(attributes, facts[i].name, json_sprintf("%" PRId64, commons[i].least), NULL);
    }
}

static void add_to_list(json_t *attributes, const char *name, const char *id)
{
    AUTO_FREE char *before = json_get_bytes(json_object_get(attributes, name), "value");
    AUTO_FREE char *ids = xasprintf("%s%s%s", before ? before : "", before ? "," : "", id);
    put(attributes, name, json_from_bytes(ids), NULL);
}

static char *model_list_name(const char *model)
{
    struct text name = {0};
    text_add(&name, "ids_model");
    for (const char *c = model; *c; c++) {
        if (isalnum((unsigned char)*c)) {
            bool starts_word = c == model || !isalnum((unsigned char)c[-1]);
            text_addf(&name, "%s%c", starts_word ? "_" : "", tolower((unsigned char)*c));
        }
    }
    return text_take(&name);
}

/* Lists every size that cards are sold in, not just this host's, so one job suits a whole fleet. */
static void put_id_lists(json_t *attributes, const struct device *device)
{
    const struct layout_entry *entry = device->entry;
    AUTO_FREE char *by_model = model_list_name(entry->model);
    add_to_list(attributes, by_model, device->id);

    int64_t sold_mib = MAX(nominal_gib(entry->memory_mib) * 1024, entry->memory_mib);
    int64_t most_gib = MIN(sold_mib / MAX(entry->shares, 1) / 1024, ID_LIST_MAX_GIB);
    for (int64_t gib = 1; gib <= most_gib; gib++) {
        if (nominal_gib(gib * 1024) != gib)
            continue;
        AUTO_FREE char *by_memory = xasprintf("ids_memory_%" PRId64 "gib", gib);
        add_to_list(attributes, by_memory, device->id);
    }
}

json_t *attributes_make(const struct group *group, const struct options *options,
                        const struct node *node)
{
    json_t *attributes = json_object();
    put_remembered(attributes, group);
    put_metered(attributes, group, node);
    if (*node->driver_version)
        put(attributes, "driver_version", json_from_bytes(node->driver_version), NULL);
    for (size_t i = 0; options->publish_id_lists && i < group->device_count; i++)
        put_id_lists(attributes, &group->devices[i]);
    return attributes;
}
