#include "nomad/offer.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "nomad/attributes.h"

static struct group *group_for(struct offer *offer, const struct member *member)
{
    const char *type = member->shares ? SHARE_TYPE : WHOLE_TYPE;
    for (size_t i = 0; i < offer->group_count; i++) {
        struct group *group = &offer->groups[i];
        if (string_equal(group->type, type) && string_equal(group->name, member->group))
            return group;
    }
    struct group *group = ARRAY_PUSH(offer->groups, offer->group_count);
    *group = (struct group){.type = type, .name = member->group};
    return group;
}

static void add_devices(struct group *group, const struct member *member,
                        const struct verdict *verdict)
{
    for (int64_t share = 0; share < MAX(member->shares, 1); share++) {
        struct device *device = ARRAY_PUSH(group->devices, group->device_count);
        *device = (struct device){.member = member, .verdict = *verdict};
        if (member->shares)
            snprintf(device->id, sizeof device->id, "%s::%" PRId64, member->uuid, share);
        else
            STRING_COPY(device->id, member->uuid);
    }
}

struct offer offer_make(const struct layout *layout, const struct options *options,
                        const struct node *node, offer_gate_fn *gate, void *context)
{
    struct offer offer = {0};
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *member = &layout->members[i];
        if (!layout_offers(layout, options, member))
            continue;
        struct verdict verdict =
            health_judge(node, member->uuid, member->shares ? CARD_USE_SHARED : CARD_USE_ALONE);
        struct error err = {0};
        if (gate(member, context, &err) < 0 && verdict.health == HEALTH_HEALTHY) {
            verdict.health = HEALTH_INACCESSIBLE;
            STRING_COPY(verdict.reason, err.text);
        }
        add_devices(group_for(&offer, member), member, &verdict);
    }
    for (size_t i = 0; i < offer.group_count; i++)
        offer.groups[i].attributes = attributes_make(&offer.groups[i], options, node);
    return offer;
}

void offer_clear(struct offer *offer)
{
    for (size_t i = 0; i < offer->group_count; i++) {
        free(offer->groups[i].devices);
        json_decref(offer->groups[i].attributes);
    }
    free(offer->groups);
    *offer = (struct offer){0};
}

const struct device *offer_find(const struct offer *offer, const char *id)
{
    for (size_t i = 0; i < offer->group_count; i++) {
        const struct group *group = &offer->groups[i];
        for (size_t j = 0; j < group->device_count; j++) {
            if (string_equal(group->devices[j].id, id))
                return &group->devices[j];
        }
    }
    return NULL;
}

int64_t device_memory_mib(const struct member *member)
{
    return member->memory_mib == UNKNOWN ? UNKNOWN : member->memory_mib / MAX(member->shares, 1);
}

static json_t *device_to_json(const struct device *device)
{
    return json_pack("{s:o, s:b, s:o, s:o, s:o}", "id", json_from_bytes(device->id), "healthy",
                     device->verdict.health == HEALTH_HEALTHY, "reason",
                     json_nonempty(device->verdict.reason), "model",
                     json_from_bytes(device->member->model), "pci_bus_id",
                     json_nonempty(device->member->pci_bus_id));
}

json_t *offer_to_json(const struct offer *offer)
{
    json_t *groups = json_array();
    for (size_t i = 0; i < offer->group_count; i++) {
        const struct group *group = &offer->groups[i];
        json_t *devices = json_array();
        for (size_t j = 0; j < group->device_count; j++)
            json_array_append_new(devices, device_to_json(&group->devices[j]));
        json_array_append_new(groups,
                              json_pack("{s:s, s:s, s:o, s:O, s:o}", "vendor", OFFER_VENDOR, "type",
                                        group->type, "name", json_from_bytes(group->name),
                                        "attributes", group->attributes, "devices", devices));
    }
    return groups;
}
