#include "nomad/layout.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"

/* What nomad-device-nvidia calls a model that the driver does not name. */
#define NAMELESS "N/A"

static bool is_slice(const struct member *member)
{
    return !string_equal(member->uuid, member->card_uuid);
}

/* To name a card is to name its slices. */
static bool is_named(const struct strings *ids, const struct member *member)
{
    return strings_contain(ids, member->uuid) || strings_contain(ids, member->card_uuid);
}

static int64_t shares_asked(const struct options *options, const struct member *member)
{
    return is_named(&options->shared_ids, member) ? options->shares_per_gpu : 0;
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
    if (layout->member_count && layout->grouping != options->grouping)
        return error_set(err, ERROR_REFUSED, "grouping is \"%s\", but has so far been \"%s\"",
                         grouping_name(options->grouping), grouping_name(layout->grouping));
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *member = &layout->members[i];
        int64_t asked = shares_asked(options, member);
        if (asked != member->shares && !is_named(&options->ignored_ids, member))
            return error_set(err, ERROR_REFUSED, "%s is to be offered %s, but has been offered %s",
                             member->uuid, shares_label(asked).text,
                             shares_label(member->shares).text);
    }
    return 0;
}

bool layout_offers(const struct layout *layout, const struct options *options,
                   const struct member *member)
{
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *other = &layout->members[i];
        if (is_slice(other) && string_equal(other->card_uuid, member->uuid))
            return false;
    }
    return !is_named(&options->ignored_ids, member);
}

/* All but its place. Slices are named as NVML names them. */
static struct member describe(const struct node *node, const struct gpu *gpu,
                              const struct mig_slice *slice)
{
    struct member member = {
        .memory_mib = slice                 ? slice->memory_mib
                      : gpu->unified_memory ? node->ram_mib
                                            : gpu->memory_mib,
        .unified_memory = gpu->unified_memory,
        .capability_major = gpu->capability_major,
        .capability_minor = gpu->capability_minor,
    };
    STRING_COPY(member.uuid, slice ? slice->uuid : gpu->uuid);
    STRING_COPY(member.card_uuid, gpu->uuid);
    STRING_COPY(member.pci_bus_id, gpu->pci_bus_id);
    STRING_COPY(member.mig_profile, slice ? slice->profile : "");
    snprintf(member.model, sizeof member.model, "%s%s%s", *gpu->name ? gpu->name : NAMELESS,
             slice ? " MIG " : "", member.mig_profile);
    return member;
}

static bool same_facts(const struct member *a, const struct member *b)
{
    return string_equal(a->model, b->model) && string_equal(a->pci_bus_id, b->pci_bus_id) &&
           a->memory_mib == b->memory_mib && a->unified_memory == b->unified_memory &&
           a->capability_major == b->capability_major && a->capability_minor == b->capability_minor;
}

static struct member *find_member(const struct layout *layout, const char *uuid)
{
    for (size_t i = 0; i < layout->member_count; i++) {
        if (string_equal(layout->members[i].uuid, uuid))
            return &layout->members[i];
    }
    return NULL;
}

/* A new member is left without a group, since that depends on what else is new. */
static bool note_member(struct layout *layout, const struct options *options, struct member seen,
                        bool answers)
{
    struct member *member = find_member(layout, seen.uuid);
    if (!*seen.uuid || is_named(&options->ignored_ids, &seen) ||
        (member && (!answers || same_facts(member, &seen))))
        return false;
    seen.shares = member ? member->shares : shares_asked(options, &seen);
    if (member)
        STRING_COPY(seen.group, member->group);
    else
        member = ARRAY_PUSH(layout->members, layout->member_count);
    *member = seen;
    return true;
}

/* Slices are never pooled: a job that asks for two cards cannot use a card and a slice. */
static bool may_pool(const struct member *a, const struct member *b)
{
    return !is_slice(a) && !is_slice(b) && !a->shares == !b->shares;
}

/* A pool that began with one model has that model's name, as jobs written for NVIDIA's plugin
 * expect. It can neither be renamed nor take in another model, so a latecomer of another gets a
 * group of its own. */
static bool joins_mixed(const struct layout *layout, size_t first_new, const struct member *member)
{
    bool has_pool = false, has_unlike = false;
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *other = &layout->members[i];
        if (!may_pool(member, other))
            continue;
        if (i < first_new && string_equal(other->group, MIXED_GROUP))
            return true;
        has_pool = has_pool || i < first_new;
        has_unlike = has_unlike || !string_equal(other->model, member->model);
    }
    return has_unlike && !has_pool;
}

/* A destroyed slice can serve nobody, so it is safe to forget. But a card that is sick, or fails to
 * tell its MIG mode, may well still have them. */
static bool forget_destroyed_slices(struct layout *layout, const struct node *node)
{
    struct layout kept = {.grouping = layout->grouping};
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *member = &layout->members[i];
        const struct gpu *card = node_find(node, member->card_uuid, NULL);
        bool tells = card && card->health == HEALTH_HEALTHY && card->mig_mode != MIG_UNSUPPORTED;
        if (!tells || node_find(node, member->uuid, NULL))
            *ARRAY_PUSH(kept.members, kept.member_count) = *member;
    }
    bool changed = kept.member_count != layout->member_count;
    layout_clear(layout);
    *layout = kept;
    return changed;
}

/* A sick card that has not told its model would be placed by a guess. One that is inaccessible,
 * such as a workstation's display adapter, may never be ours, and must not decide a pool's name. */
bool layout_can_place(const struct gpu *gpu)
{
    return gpu->vendor == VENDOR_NVIDIA && *gpu->uuid && gpu->health != HEALTH_INACCESSIBLE &&
           (gpu->health == HEALTH_HEALTHY || *gpu->name);
}

bool layout_update(struct layout *layout, const struct options *options, const struct node *node)
{
    bool changed = forget_destroyed_slices(layout, node);
    size_t first_new = layout->member_count;
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        bool answers = gpu->health == HEALTH_HEALTHY;
        if (!layout_can_place(gpu))
            continue;
        if (gpu->mig_mode != MIG_ENABLED)
            changed |= note_member(layout, options, describe(node, gpu, NULL), answers);
        for (size_t i = 0; i < gpu->slice_count; i++)
            changed |= note_member(layout, options, describe(node, gpu, &gpu->slices[i]), answers);
    }
    layout->grouping = options->grouping;
    for (size_t i = first_new; i < layout->member_count; i++) {
        struct member *member = &layout->members[i];
        bool mixed = layout->grouping == GROUPING_POOLED && joins_mixed(layout, first_new, member);
        STRING_COPY(member->group, mixed ? MIXED_GROUP : member->model);
    }
    return changed;
}

void layout_clear(struct layout *layout)
{
    free(layout->members);
    *layout = (struct layout){0};
}

json_t *layout_to_json(const struct layout *layout)
{
    json_t *members = json_array();
    for (size_t i = 0; i < layout->member_count; i++) {
        const struct member *member = &layout->members[i];
        json_t *object = json_object();
        json_object_set_new(object, "uuid", json_from_bytes(member->uuid));
        json_object_set_new(object, "card_uuid", json_from_bytes(member->card_uuid));
        json_object_set_new(object, "group", json_from_bytes(member->group));
        json_object_set_new(object, "shares", json_integer(member->shares));
        json_object_set_new(object, "model", json_from_bytes(member->model));
        json_object_set_new(object, "pci_bus_id", json_nonempty(member->pci_bus_id));
        json_object_set_new(object, "mig_profile", json_nonempty(member->mig_profile));
        json_object_set_new(object, "memory_mib", json_known(member->memory_mib));
        json_object_set_new(object, "unified_memory", json_boolean(member->unified_memory));
        json_object_set_new(object, "capability_major", json_known(member->capability_major));
        json_object_set_new(object, "capability_minor", json_known(member->capability_minor));
        json_array_append_new(members, object);
    }
    return json_pack("{s:i, s:s, s:o}", "version", LAYOUT_VERSION, "grouping",
                     grouping_name(layout->grouping), "members", members);
}

static struct member member_from_json(const json_t *object)
{
    struct member member = {
        .shares = json_get_integer(object, "shares", UNKNOWN),
        .memory_mib = json_get_integer(object, "memory_mib", UNKNOWN),
        .unified_memory = json_get_bool(object, "unified_memory"),
        .capability_major = (int)json_get_integer(object, "capability_major", UNKNOWN),
        .capability_minor = (int)json_get_integer(object, "capability_minor", UNKNOWN),
    };
    JSON_COPY_BYTES(member.uuid, object, "uuid");
    JSON_COPY_BYTES(member.card_uuid, object, "card_uuid");
    JSON_COPY_BYTES(member.group, object, "group");
    JSON_COPY_BYTES(member.model, object, "model");
    JSON_COPY_BYTES(member.pci_bus_id, object, "pci_bus_id");
    JSON_COPY_BYTES(member.mig_profile, object, "mig_profile");
    return member;
}

int layout_from_json(json_t *document, struct layout *layout, struct error *err)
{
    int64_t version = json_get_integer(document, "version", UNKNOWN);
    const json_t *members = json_object_get(document, "members");
    if (version > LAYOUT_VERSION)
        return error_set(err, ERROR_INVALID,
                         "it is of version %" PRId64 ", and this release reads up to %d", version,
                         LAYOUT_VERSION);
    if (version < 1 || !json_is_array(members) ||
        grouping_parse(json_get_string(document, "grouping", ""), &layout->grouping, NULL) < 0)
        return error_set(err, ERROR_INVALID, "it lacks a version, a grouping or members");
    for (size_t i = 0; i < json_array_size(members); i++) {
        struct member member = member_from_json(json_array_get(members, i));
        if (!*member.uuid || !*member.card_uuid || !*member.group || member.shares < 0 ||
            member.shares > SHARES_MAX || member.memory_mib < UNKNOWN ||
            member.memory_mib > SIZE_MAX_MIB || find_member(layout, member.uuid))
            return error_set(err, ERROR_INVALID, "member %zu is damaged or repeated", i + 1);
        *ARRAY_PUSH(layout->members, layout->member_count) = member;
    }
    return 0;
}
