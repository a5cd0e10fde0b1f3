#include "kube/dra/slices.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kube/dra/attributes.h"

#define SLICE_MAX_DEVICES 128
/* The most devices that one claim can have. */
#define PADDING_DEVICES 32

struct ranked_unit {
    const struct kube_unit *unit;
    size_t nvlink_group;
};

static int compare_units(const void *left, const void *right)
{
    const struct ranked_unit *a = left, *b = right;
    if (a->unit->use != b->unit->use)
        return a->unit->use == KUBE_USE_DRA ? -1 : 1;
    if (a->unit->memory_mib != b->unit->memory_mib)
        return a->unit->memory_mib < b->unit->memory_mib ? -1 : 1;
    if (a->nvlink_group != b->nvlink_group)
        return a->nvlink_group < b->nvlink_group ? -1 : 1;
    return a->unit < b->unit ? -1 : a->unit > b->unit;
}

/* Takes `name` and `capacity`. */
static json_t *device_new(json_t *name, json_t *attributes, const char *type, const char *sharing,
                          json_t *capacity)
{
    json_t *own = json_copy(attributes);
    json_object_set_new(own, "type", json_pack("{ss}", "string", type));
    json_object_set_new(own, "sharing", json_pack("{ss}", "string", sharing));
    return json_pack("{so so so}", "name", name, "attributes", own, "capacity", capacity);
}

/* A claim that names no amount takes all of the memory, and so has the card to itself. */
static json_t *consumable_capacity(const struct kube_unit *unit)
{
    AUTO_JSON json_t *memory = json_sprintf("%" PRId64 "Mi", unit->memory_mib);
    return json_pack("{s{sO s{sO s{ss ss}}} s{ss s{ss s{ss}}} s{so s{ss s[s]}}}", "memory", "value",
                     memory, "requestPolicy", "default", memory, "validRange", "min", "1Mi", "step",
                     "1Mi", "cores", "value", "100", "requestPolicy", "default", "0", "validRange",
                     "min", "0", "slots", "value", json_sprintf("%" PRId64, unit->copies),
                     "requestPolicy", "default", "1", "validValues", "1");
}

static void add_unit(json_t *devices, const struct node *node, const struct kube_unit *unit,
                     const json_t *pci_roots, bool consumable)
{
    AUTO_JSON json_t *attributes =
        kube_dra_attributes(node, unit, json_get_string(pci_roots, unit->card_uuid, NULL));
    const char *type = string_equal(unit->uuid, unit->card_uuid) ? "gpu" : "mig";
    if (unit->use == KUBE_USE_DRA) {
        json_array_append_new(devices, device_new(json_string(unit->dra_name), attributes, type,
                                                  "none", kube_dra_capacity(node, unit)));
    } else if (consumable) {
        json_t *device = device_new(json_string(unit->dra_name), attributes, type, "capacity",
                                    consumable_capacity(unit));
        json_object_set_new(device, "allowMultipleAllocations", json_true());
        json_array_append_new(devices, device);
    } else {
        /* A slot has a type of its own, so that a claim for a card never gets one. */
        for (int64_t slot = 0; slot < unit->copies; slot++)
            json_array_append_new(
                devices,
                device_new(
                    json_sprintf("%s" KUBE_DRA_SLOT_MARK "%" PRId64, unit->dra_name, slot),
                    attributes, "slot", "slot",
                    json_pack("{s{so}}", "memory", "value",
                              json_sprintf("%" PRId64 "Mi", unit->memory_mib / unit->copies))));
    }
}

/* Adds padding that has every attribute of the devices, and more than enough of each capacity. */
static void add_padding(json_t *slice, size_t number, const json_t *devices)
{
    AUTO_JSON json_t *capacity = json_object();
    size_t i;
    json_t *device, *value;
    const char *name;
    json_array_foreach (devices, i, device) {
        json_object_foreach (json_object_get(device, "capacity"), name, value)
            json_object_set_new(capacity, name, json_pack("{ss}", "value", "1Pi"));
    }
    json_t *attributes = json_object_get(json_array_get(devices, 0), "attributes");
    for (i = 0; i < PADDING_DEVICES; i++) {
        device = device_new(json_sprintf("padding-%zu-%zu", number, i), attributes, "padding",
                            "none", json_incref(capacity));
        json_object_set_new(device, "allowMultipleAllocations", json_true());
        json_array_append_new(slice, device);
    }
}

json_t *kube_dra_slices(const struct node *node, const struct kube_device_list *list,
                        const json_t *pci_roots, struct kube_dra_features features)
{
    AUTO_FREE struct ranked_unit *ranked = xcalloc(list->count, sizeof *ranked);
    size_t count = 0, i;
    for (i = 0; i < list->count; i++) {
        const struct kube_unit *unit = &list->units[i];
        /* The list is made a moment after the scan, so it may still have a slice that has gone. */
        const struct gpu *gpu = node_find(node, unit->uuid, NULL);
        if (gpu && kube_use_is_dra(unit->use) && !*unit->fault)
            ranked[count++] = (struct ranked_unit){unit, kube_dra_nvlink_group(node, gpu)};
    }
    qsort(ranked, count, sizeof *ranked, compare_units);
    AUTO_JSON json_t *devices = json_array();
    for (i = 0; i < count; i++)
        add_unit(devices, node, ranked[i].unit, pci_roots, features.consumable_capacity);

    json_t *slices = json_pack("[[]]"), *slice = json_array_get(slices, 0), *device;
    json_array_foreach (devices, i, device) {
        if (json_array_size(slice) == SLICE_MAX_DEVICES)
            json_array_append_new(slices, slice = json_array());
        if (!json_array_size(slice) && features.needs_padding)
            add_padding(slice, json_array_size(slices) - 1, devices);
        json_array_append(slice, device);
    }
    return slices;
}

const struct kube_unit *kube_dra_find_device(const struct kube_device_list *list, const char *name,
                                             bool *is_slot)
{
    const char *mark = strstr(name, KUBE_DRA_SLOT_MARK);
    AUTO_FREE char *own = xstrndup(name, mark ? (size_t)(mark - name) : strlen(name));
    *is_slot = mark != NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct kube_unit *unit = &list->units[i];
        int64_t slot;
        if (!kube_use_is_dra(unit->use) || !string_equal(unit->dra_name, own))
            continue;
        if (!mark ||
            (unit->use == KUBE_USE_DRA_SHARED && integer_parse(mark + strlen(KUBE_DRA_SLOT_MARK), 0,
                                                               unit->copies - 1, &slot, NULL) == 0))
            return unit;
    }
    return NULL;
}
