#include "nomad/replies.h"

#include "base/alloc.h"
#include "base/text.h"
#include "nomad.pb-c.h"

const ProtobufCMessage *reply_info(struct arena *arena)
{
    Nomad__PluginInfo *info = arena_message(arena, &nomad__plugin_info__descriptor);
    info->kind = NOMAD__PLUGIN_INFO__KIND__DEVICE;
    ARENA_APPEND(arena, info, api_versions, "v0.1.0");
    info->version = GPULOT_VERSION;
    /* nomad-device-nvidia's name, so that Nomad never runs both plugins on the same cards. */
    info->name = "nvidia-gpu";
    return &info->base;
}

const ProtobufCMessage *reply_schema(struct arena *arena)
{
    Nomad__Spec__Object *object = arena_message(arena, &nomad__spec__object__descriptor);
    for (const struct option_key *option = option_keys; option->key; option++) {
        Nomad__Spec *spec = arena_message(arena, &nomad__spec__descriptor);
        spec->form_case = NOMAD__SPEC__FORM_KEY;
        spec->key = arena_message(arena, &nomad__spec__key__descriptor);
        spec->key->name = arena_string(arena, option->key);
        spec->key->type = arena_string(arena, option->type);

        Nomad__Spec__Object__MembersEntry *entry =
            arena_message(arena, &nomad__spec__object__members_entry__descriptor);
        entry->key = spec->key->name;
        entry->value = spec;
        ARENA_APPEND(arena, object, members, entry);
    }
    Nomad__Schema *schema = arena_message(arena, &nomad__schema__descriptor);
    schema->spec = arena_message(arena, &nomad__spec__descriptor);
    schema->spec->form_case = NOMAD__SPEC__FORM_OBJECT;
    schema->spec->object = object;
    return &schema->base;
}

static Nomad__Attribute *attribute_message(struct arena *arena, const json_t *attribute)
{
    Nomad__Attribute *message = arena_message(arena, &nomad__attribute__descriptor);
    const json_t *value = json_object_get(attribute, "value");
    message->unit = arena_string(arena, json_get_string(attribute, "unit", ""));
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
        message->text = arena_string(arena, text);
    }
    return message;
}

static Nomad__Device *device_message(struct arena *arena, const struct device *device)
{
    Nomad__Device *message = arena_message(arena, &nomad__device__descriptor);
    message->id = arena_string(arena, device->id);
    message->healthy = device->verdict.health == HEALTH_HEALTHY;
    message->health_reason = arena_string(arena, device->verdict.reason);
    if (*device->entry->pci_bus_id) {
        message->locality = arena_message(arena, &nomad__device__locality__descriptor);
        message->locality->pci_bus_id = arena_string(arena, device->entry->pci_bus_id);
    }
    return message;
}

static Nomad__Group *group_message(struct arena *arena, const struct group *group)
{
    Nomad__Group *message = arena_message(arena, &nomad__group__descriptor);
    message->vendor = DEVICE_VENDOR;
    message->type = arena_string(arena, group->type);
    message->name = arena_string(arena, group->name);
    for (size_t i = 0; i < group->device_count; i++)
        ARENA_APPEND(arena, message, devices, device_message(arena, &group->devices[i]));
    const char *name;
    json_t *attribute;
    json_object_foreach (group->attributes, name, attribute) {
        Nomad__Group__AttributesEntry *entry =
            arena_message(arena, &nomad__group__attributes_entry__descriptor);
        entry->key = arena_string(arena, name);
        entry->value = attribute_message(arena, attribute);
        ARENA_APPEND(arena, message, attributes, entry);
    }
    return message;
}

const ProtobufCMessage *reply_fingerprint(struct arena *arena, const struct device_list *list)
{
    Nomad__Fingerprint *fingerprint = arena_message(arena, &nomad__fingerprint__descriptor);
    for (size_t i = 0; i < list->group_count; i++)
        ARENA_APPEND(arena, fingerprint, groups, group_message(arena, &list->groups[i]));
    return &fingerprint->base;
}

const ProtobufCMessage *reply_reservation(struct arena *arena,
                                          const struct reservation *reservation)
{
    Nomad__Reservation *message = arena_message(arena, &nomad__reservation__descriptor);
    message->task = arena_message(arena, &nomad__reservation__task__descriptor);
    AUTO_STRINGS struct strings variables = {0};
    reservation_environment(reservation, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        Nomad__Reservation__Task__EnvironmentEntry *entry =
            arena_message(arena, &nomad__reservation__task__environment_entry__descriptor);
        entry->value = arena_string(arena, variables.items[i]);
        entry->key = strsep(&entry->value, "=");
        ARENA_APPEND(arena, message->task, environment, entry);
    }
    if (reservation->cap_library) {
        /* At the host's own path, which is then right whether or not the task is in a container. */
        Nomad__Reservation__Mount *mount =
            arena_message(arena, &nomad__reservation__mount__descriptor);
        mount->task_path = mount->host_path = arena_string(arena, reservation->cap_library);
        mount->read_only = true;
        ARENA_APPEND(arena, message->task, mounts, mount);
    }
    return &message->base;
}
