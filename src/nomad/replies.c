#include "nomad/replies.h"

#include "base/alloc.h"
#include "base/text.h"
#include "nomad.pb-c.h"

const ProtobufCMessage *reply_info(struct draft *draft)
{
    Nomad__PluginInfo *info = draft_message(draft, &nomad__plugin_info__descriptor);
    info->kind = NOMAD__PLUGIN_INFO__KIND__DEVICE;
    DRAFT_APPEND(draft, info, api_versions, "v0.1.0");
    info->version = GPULOT_VERSION;
    /* The name of nomad-device-nvidia. Nomad runs only one plugin of a name, so the two can never
     * both offer the same cards. */
    info->name = "nvidia-gpu";
    return &info->base;
}

const ProtobufCMessage *reply_schema(struct draft *draft)
{
    Nomad__Spec__Object *object = draft_message(draft, &nomad__spec__object__descriptor);
    for (const struct option_key *option = option_keys; option->key; option++) {
        Nomad__Spec *spec = draft_message(draft, &nomad__spec__descriptor);
        spec->form_case = NOMAD__SPEC__FORM_KEY;
        spec->key = draft_message(draft, &nomad__spec__key__descriptor);
        spec->key->name = draft_string(draft, option->key);
        spec->key->type = draft_string(draft, option->type);

        Nomad__Spec__Object__MembersEntry *entry =
            draft_message(draft, &nomad__spec__object__members_entry__descriptor);
        entry->key = spec->key->name;
        entry->value = spec;
        DRAFT_APPEND(draft, object, members, entry);
    }
    Nomad__Schema *schema = draft_message(draft, &nomad__schema__descriptor);
    schema->spec = draft_message(draft, &nomad__spec__descriptor);
    schema->spec->form_case = NOMAD__SPEC__FORM_OBJECT;
    schema->spec->object = object;
    return &schema->base;
}

static Nomad__Attribute *attribute_message(struct draft *draft, const json_t *attribute)
{
    Nomad__Attribute *message = draft_message(draft, &nomad__attribute__descriptor);
    const json_t *value = json_object_get(attribute, "value");
    message->unit = draft_string(draft, json_get_string(attribute, "unit", ""));
    if (json_is_integer(value)) {
        message->value_case = NOMAD__ATTRIBUTE__VALUE_INTEGER;
        message->integer = json_integer_value(value);
    } else if (json_is_real(value)) {
        message->value_case = NOMAD__ATTRIBUTE__VALUE_REAL;
        message->real = json_real_value(value);
    } else if (json_is_boolean(value)) {
        message->value_case = NOMAD__ATTRIBUTE__VALUE_FLAG;
        message->flag = json_is_true(value);
    } else {
        AUTO_FREE char *text = json_to_bytes(value);
        message->value_case = NOMAD__ATTRIBUTE__VALUE_TEXT;
        message->text = draft_string(draft, text);
    }
    return message;
}

static Nomad__Device *device_message(struct draft *draft, const struct device *device)
{
    Nomad__Device *message = draft_message(draft, &nomad__device__descriptor);
    message->id = draft_string(draft, device->id);
    message->healthy = device->verdict.health == HEALTH_HEALTHY;
    message->health_reason = draft_string(draft, device->verdict.reason);
    if (*device->member->pci_bus_id) {
        message->locality = draft_message(draft, &nomad__device__locality__descriptor);
        message->locality->pci_bus_id = draft_string(draft, device->member->pci_bus_id);
    }
    return message;
}

static Nomad__Group *group_message(struct draft *draft, const struct group *group)
{
    Nomad__Group *message = draft_message(draft, &nomad__group__descriptor);
    message->vendor = OFFER_VENDOR;
    message->type = draft_string(draft, group->type);
    message->name = draft_string(draft, group->name);
    for (size_t i = 0; i < group->device_count; i++)
        DRAFT_APPEND(draft, message, devices, device_message(draft, &group->devices[i]));
    const char *name;
    json_t *attribute;
    json_object_foreach (group->attributes, name, attribute) {
        Nomad__Group__AttributesEntry *entry =
            draft_message(draft, &nomad__group__attributes_entry__descriptor);
        entry->key = draft_string(draft, name);
        entry->value = attribute_message(draft, attribute);
        DRAFT_APPEND(draft, message, attributes, entry);
    }
    return message;
}

const ProtobufCMessage *reply_fingerprint(struct draft *draft, const struct offer *offer)
{
    Nomad__Fingerprint *fingerprint = draft_message(draft, &nomad__fingerprint__descriptor);
    for (size_t i = 0; i < offer->group_count; i++)
        DRAFT_APPEND(draft, fingerprint, groups, group_message(draft, &offer->groups[i]));
    return &fingerprint->base;
}

const ProtobufCMessage *reply_reservation(struct draft *draft,
                                          const struct reservation *reservation)
{
    Nomad__Reservation *message = draft_message(draft, &nomad__reservation__descriptor);
    message->task = draft_message(draft, &nomad__reservation__task__descriptor);
    AUTO_STRINGS struct strings variables = {0};
    reservation_environment(reservation, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        Nomad__Reservation__Task__EnvironmentEntry *entry =
            draft_message(draft, &nomad__reservation__task__environment_entry__descriptor);
        entry->value = draft_string(draft, variables.items[i]);
        entry->key = strsep(&entry->value, "=");
        DRAFT_APPEND(draft, message->task, environment, entry);
    }
    if (reservation->cap_library) {
        /* At the host's own path, which is then right whether or not the task is in a container. */
        Nomad__Reservation__Mount *mount =
            draft_message(draft, &nomad__reservation__mount__descriptor);
        mount->task_path = mount->host_path = draft_string(draft, reservation->cap_library);
        mount->read_only = true;
        DRAFT_APPEND(draft, message->task, mounts, mount);
    }
    return &message->base;
}
