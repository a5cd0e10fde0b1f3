#include "nomad/layout.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "inventory/attribute.h"

/* What nomad-device-nvidia calls a model that the driver does not name. */
#define NAMELESS "N/A"

static bool is_slice(const struct layout_entry *entry)
{
    return !string_equal(entry->uuid, entry->card_uuid);
}

/* Naming a card also names its slices. */
static bool is_named(const struct strings *ids, const struct layout_entry *entry)
{
    return strings_contain(ids, entry->uuid) || strings_contain(ids, entry->card_uuid);
}

static int64_t shares_asked(const struct options *options, const struct layout_entry *entry)
{
    return is_named(&options->shared_ids, entry) ? options->shares_per_gpu : 0;
}

static struct label shares_label(int64_t shares)
{
    struct label label = {"whole"};
    if (shares)
        snprintf(label.text, sizeof label.text, "as %" PRId64 " shares", shares);
    return label;
}

int layout_check(const struct layout *layout, const struct options *options, struct error *err)
{
    if (layout->entry_count && layout->grouping != options->grouping)
        return error_set(err, ERROR_REFUSED, "grouping is \"%s\", but has so far been \"%s\"",
                         grouping_name(options->grouping), grouping_name(layout->grouping));
    for (size_t i = 0; i < layout->entry_count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        int64_t asked = shares_asked(options, entry);
        if (asked != entry->shares && !is_named(&options->ignored_ids, entry))
            return error_set(err, ERROR_REFUSED, "%s is to be offered %s, but has been offered %s",
                             entry->uuid, shares_label(asked).text,
                             shares_label(entry->shares).text);
    }
    return 0;
}

bool layout_offers(const struct layout *layout, const struct options *options,
                   const struct layout_entry *entry)
{
    for (size_t i = 0; i < layout->entry_count; i++) {
        const struct layout_entry *other = &layout->entries[i];
        if (is_slice(other) && string_equal(other->card_uuid, entry->uuid))
            return false;
    }
    return !is_named(&options->ignored_ids, entry);
}

/* Fills in everything but the group. Slices are named as NVML names them. */
static struct layout_entry describe(const struct node *node, const struct gpu *gpu,
                                    const struct mig_slice *slice)
{
    struct layout_entry entry = {
        .memory_mib = slice                 ? slice->memory_mib
                      : gpu->unified_memory ? node->ram_mib
                                            : gpu->memory_mib,
        .unified_memory = gpu->unified_memory,
        .capability_major = gpu->capability_major,
        .capability_minor = gpu->capability_minor,
    };
    entry.reserved_mib =
        attribute_memory_mib(node, gpu, slice) - attribute_usable_mib(node, gpu, slice);
    STRING_COPY(entry.uuid, slice ? slice->uuid : gpu->uuid);
    STRING_COPY(entry.card_uuid, gpu->uuid);
    STRING_COPY(entry.pci_bus_id, gpu->pci_bus_id);
    STRING_COPY(entry.mig_profile, slice ? slice->profile : "");
    snprintf(entry.model, sizeof entry.model, "%s%s%s", *gpu->name ? gpu->name : NAMELESS,
             slice ? " MIG " : "", entry.mig_profile);
    return entry;
}

static bool same_facts(const struct layout_entry *a, const struct layout_entry *b)
{
    return string_equal(a->model, b->model) && string_equal(a->pci_bus_id, b->pci_bus_id) &&
           a->memory_mib == b->memory_mib && a->reserved_mib == b->reserved_mib &&
           a->unified_memory == b->unified_memory && a->capability_major == b->capability_major &&
           a->capability_minor == b->capability_minor;
}

static struct layout_entry *find_entry(const struct layout *layout, const char *uuid)
{
    for (size_t i = 0; i < layout->entry_count; i++) {
        if (string_equal(layout->entries[i].uuid, uuid))
            return &layout->entries[i];
    }
    return NULL;
}

/* A new entry is left without a group, since that depends on what else is new. */
static bool update_entry(struct layout *layout, const struct options *options,
                         struct layout_entry seen, bool answers)
{
    struct layout_entry *entry = find_entry(layout, seen.uuid);
    if (!*seen.uuid || is_named(&options->ignored_ids, &seen) ||
        (entry && (!answers || same_facts(entry, &seen))))
        return false;
    seen.shares = entry ? entry->shares : shares_asked(options, &seen);
    if (entry)
        STRING_COPY(seen.group, entry->group);
    else
        entry = ARRAY_PUSH(layout->entries, layout->entry_count);
    *entry = seen;
    return true;
}

/* Slices are never pooled: a job that asks for two cards cannot use a card and a slice. */
static bool may_pool(const struct layout_entry *a, const struct layout_entry *b)
{
    return !is_slice(a) && !is_slice(b) && !a->shares == !b->shares;
}

/* A pool that began with one model has that model's name, as jobs written for NVIDIA's plugin
 * expect. It cannot be renamed, so a card of another model that comes later gets its own group. */
static bool joins_mixed(const struct layout *layout, size_t first_new,
                        const struct layout_entry *entry)
{
    bool has_pool = false, has_unlike = false;
    for (size_t i = 0; i < layout->entry_count; i++) {
        const struct layout_entry *other = &layout->entries[i];
        if (!may_pool(entry, other))
            continue;
        if (i < first_new && string_equal(other->group, MIXED_GROUP))
            return true;
        has_pool = has_pool || i < first_new;
        has_unlike = has_unlike || !string_equal(other->model, entry->model);
    }
    return has_unlike && !has_pool;
}

/* Keeps the slices of a card that is unhealthy or does not report its MIG mode: they may exist. */
static bool forget_destroyed_slices(struct layout *layout, const struct node *node)
{
    struct layout kept = {.grouping = layout->grouping};
    for (size_t i = 0; i < layout->entry_count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        const struct gpu *card = node_find(node, entry->card_uuid, NULL);
        bool tells = card && card->health == HEALTH_HEALTHY && card->mig_mode != MIG_UNSUPPORTED;
        if (!tells || node_find(node, entry->uuid, NULL))
            *ARRAY_PUSH(kept.entries, kept.entry_count) = *entry;
    }
    bool changed = kept.entry_count != layout->entry_count;
    layout_clear(layout);
    *layout = kept;
    return changed;
}

/* An unhealthy card of unknown model would be grouped by a guess. An inaccessible card, such as a
 * workstation's display adapter, may never be ours, and must not decide a pool's name. */
bool layout_can_place(const struct gpu *gpu)
{
    return gpu->vendor == VENDOR_NVIDIA && *gpu->uuid && gpu->health != HEALTH_INACCESSIBLE &&
           (gpu->health == HEALTH_HEALTHY || *gpu->name);
}

bool layout_update(struct layout *layout, const struct options *options, const struct node *node)
{
    bool changed = forget_destroyed_slices(layout, node);
    size_t first_new = layout->entry_count;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        bool answers = gpu->health == HEALTH_HEALTHY;
        if (!layout_can_place(gpu))
            continue;
        if (gpu->mig_mode != MIG_ENABLED)
            changed |= update_entry(layout, options, describe(node, gpu, NULL), answers);
        for (size_t i = 0; i < gpu->slice_count; i++)
            changed |= update_entry(layout, options, describe(node, gpu, &gpu->slices[i]), answers);
    }
    layout->grouping = options->grouping;
    for (size_t i = first_new; i < layout->entry_count; i++) {
        struct layout_entry *entry = &layout->entries[i];
        bool mixed = layout->grouping == GROUPING_POOLED && joins_mixed(layout, first_new, entry);
        STRING_COPY(entry->group, mixed ? MIXED_GROUP : entry->model);
    }
    return changed;
}

void layout_clear(struct layout *layout)
{
    free(layout->entries);
    *layout = (struct layout){0};
}

json_t *layout_to_json(const struct layout *layout)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < layout->entry_count; i++) {
        const struct layout_entry *entry = &layout->entries[i];
        json_t *object = json_object();
        json_object_set_new(object, "uuid", json_from_bytes(entry->uuid));
        json_object_set_new(object, "card_uuid", json_from_bytes(entry->card_uuid));
        json_object_set_new(object, "group", json_from_bytes(entry->group));
        json_object_set_new(object, "shares", json_integer(entry->shares));
        json_object_set_new(object, "model", json_from_bytes(entry->model));
        json_object_set_new(object, "pci_bus_id", json_nonempty(entry->pci_bus_id));
        json_object_set_new(object, "mig_profile", json_nonempty(entry->mig_profile));
        json_object_set_new(object, "memory_mib", json_known(entry->memory_mib));
        json_object_set_new(object, "reserved_mib", json_integer(entry->reserved_mib));
        json_object_set_new(object, "unified_memory", json_boolean(entry->unified_memory));
        json_object_set_new(object, "capability_major", json_known(entry->capability_major));
        json_object_set_new(object, "capability_minor", json_known(entry->capability_minor));
        json_array_append_new(entries, object);
    }
    return json_pack("{s:i, s:s, s:o}", "version", LAYOUT_VERSION, "grouping",
                     grouping_name(layout->grouping), "members", entries);
}

static struct layout_entry entry_from_json(const json_t *object)
{
    struct layout_entry entry = {
        .shares = json_get_integer(object, "shares", UNKNOWN),
        .memory_mib = json_get_integer(object, "memory_mib", UNKNOWN),
        .reserved_mib = json_get_integer(object, "reserved_mib", 0),
        .unified_memory = json_get_bool(object, "unified_memory"),
        .capability_major = (int)json_get_integer(object, "capability_major", UNKNOWN),
        .capability_minor = (int)json_get_integer(object, "capability_minor", UNKNOWN),
    };
    JSON_COPY_BYTES(entry.uuid, object, "uuid");
    JSON_COPY_BYTES(entry.card_uuid, object, "card_uuid");
    JSON_COPY_BYTES(entry.group, object, "group");
    JSON_COPY_BYTES(entry.model, object, "model");
    JSON_COPY_BYTES(entry.pci_bus_id, object, "pci_bus_id");
    JSON_COPY_BYTES(entry.mig_profile, object, "mig_profile");
    return entry;
}

int layout_from_json(json_t *document, struct layout *layout, struct error *err)
{
    int64_t version = json_get_integer(document, "version", UNKNOWN);
    const json_t *entries = json_object_get(document, "members");
    if (version > LAYOUT_VERSION)
        return error_set(err, ERROR_INVALID,
                         "it is of version %" PRId64 ", and this release reads up to %d", version,
                         LAYOUT_VERSION);
    if (version < 1 || !json_is_array(entries) ||
        grouping_parse(json_get_string(document, "grouping", ""), &layout->grouping, NULL) < 0)
        return error_set(err, ERROR_INVALID, "it lacks a version, a grouping or members");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        struct layout_entry entry = entry_from_json(json_array_get(entries, i));
        if (!*entry.uuid || !*entry.card_uuid || !*entry.group || entry.shares < 0 ||
            entry.shares > SHARES_MAX || entry.memory_mib < UNKNOWN ||
            entry.memory_mib > SIZE_MAX_MIB || entry.reserved_mib < 0 ||
            entry.reserved_mib > MAX(entry.memory_mib, 0) || find_entry(layout, entry.uuid))
            return error_set(err, ERROR_INVALID, "member %zu is damaged or repeated", i + 1);
        *ARRAY_PUSH(layout->entries, layout->entry_count) = entry;
    }
    return 0;
}
