#include "nomad/device_list.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "nomad/attributes.h"

static struct group *group_for(struct device_list *list, const struct layout_entry *entry)
{
    const char *type = entry->shares ? SHARE_TYPE : WHOLE_TYPE;
    for (size_t i = 0; i < list->group_count; i++) {
        struct group *group = &list->groups[i];
        if (string_equal(group->type, type) && string_equal(group->name, entry->group))
            return group;
    }
    struct group *group = ARRAY_PUSH(list->groups, list->group_count);
    *group = (struct group){.type = type, .name = entry->group};
    return group;
}

static void add_devices(struct group *group, const struct layout_entry *entry,
                        const struct verdict *verdict)
{
    for (int64_t share = 0; share < MAX(entry->shares, 1); share++) {
        struct device *device = ARRAY_PUSH(group->devices, group->device_count);
        *device = (struct device){.entry = entry, .verdict = *verdict};
        if (entry->shares)
            snprintf(device->id, sizeof device->id, "%s::%" PRId64, entry->uuid, share);
        else
            STRING_COPY(device->id, entry->uuid);
    }
}

struct device_list device_list_make(const struct layout *layout, const struct options *options,
                                    const struct node *node, device_admit_fn *admit, void *context)
{
    struct device_list list = {0};
    for (size_t i = 0; i < layout->entry_count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        if (!layout_offers(layout, options, entry))
            continue;
        struct verdict verdict =
            health_judge(node, entry->uuid, entry->shares ? CARD_USE_SHARED : CARD_USE_ALONE);
        struct error err = {0};
        if (admit(entry, context, &err) < 0 &&
            (verdict.health == HEALTH_HEALTHY || verdict.only_slow)) {
            verdict.health = HEALTH_INACCESSIBLE;
            verdict.only_slow = false;
            STRING_COPY(verdict.reason, err.text);
        }
        add_devices(group_for(&list, entry), entry, &verdict);
    }
    for (size_t i = 0; i < list.group_count; i++)
        list.groups[i].attributes = attributes_make(&list.groups[i], options, node);
    return list;
}

void device_list_clear(struct device_list *list)
{
    for (size_t i = 0; i < list->group_count; i++) {
        free(list->groups[i].devices);
        json_decref(list->groups[i].attributes);
    }
    free(list->groups);
    *list = (struct device_list){0};
}

const struct device *device_list_find(const struct device_list *list, const char *id)
{
    for (size_t i = 0; i < list->group_count; i++) {
        const struct group *group = &list->groups[i];
        for (size_t j = 0; j < group->device_count; j++) {
            if (string_equal(group->devices[j].id, id))
                return &group->devices[j];
        }
    }
    return NULL;
}

int64_t device_memory_mib(const struct layout_entry *entry)
{
    if (entry->memory_mib == UNKNOWN || !entry->shares)
        return entry->memory_mib;
    return (entry->memory_mib - entry->reserved_mib) / entry->shares;
}

static json_t *device_to_json(const struct device *device)
{
    return json_pack("{s:o, s:b, s:o, s:o, s:o}", "id", json_from_bytes(device->id), "healthy",
                     device->verdict.health == HEALTH_HEALTHY, "reason",
                     json_nonempty(device->verdict.reason), "model",
                     json_from_bytes(device->entry->model), "pci_bus_id",
                     json_nonempty(device->entry->pci_bus_id));
}

json_t *device_list_to_json(const struct device_list *list)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < list->group_count; i++) {
        const struct group *group = &list->groups[i];
        json_t *devices = json_array();
        for (size_t j = 0; j < group->device_count; j++)
            json_array_append_new(devices, device_to_json(&group->devices[j]));
        json_array_append_new(groups,
                              json_pack("{s:s, s:s, s:o, s:O, s:o}", "vendor", DEVICE_VENDOR,
                                        "type", group->type, "name", json_from_bytes(group->name),
                                        "attributes", group->attributes, "devices", devices));
    }
    return groups;
}
