#include "inventory/known_gpus.h"

#include "base/alloc.h"
#include "base/text.h"

static void digest_add(uint64_t *digest, const char *uuid, int64_t place)
{
    uint64_t parts[] = {*digest, bytes_hash(uuid, strlen(uuid)), (uint64_t)place};
    *digest = bytes_hash(parts, sizeof parts);
}

uint64_t known_gpus_digest(const struct node *node)
{
    uint64_t digest = bytes_hash(node->driver_version, strlen(node->driver_version));
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        digest_add(&digest, gpu->uuid, gpu->index + (int)gpu->mig_mode * NODE_MAX_GPUS);
        for (size_t i = 0; i < gpu->slice_count; i++)
            digest_add(&digest, gpu->slices[i].uuid, gpu->slices[i].index);
    }
    return digest;
}

static json_t *slice_entry(const struct mig_slice *slice)
{
    return json_pack("{so so si si si sI}", "uuid", json_from_bytes(slice->uuid), "profile",
                     json_from_bytes(slice->profile), "index", slice->index, "gpu_instance",
                     slice->gpu_instance, "compute_instance", slice->compute_instance, "memory_mib",
                     (json_int_t)slice->memory_mib);
}

static json_t *card_entry(const struct node *node, size_t place)
{
    const struct gpu *gpu = &node->gpus[place];
    json_t *slices = json_array(), *lanes = json_array();
    for (size_t i = 0; i < gpu->slice_count; i++)
        json_array_append_new(slices, slice_entry(&gpu->slices[i]));
    for (size_t i = 0; i < place; i++)
        json_array_append_new(lanes, json_integer(node_link(node, place, i).nvlinks));
    json_t *entry = json_pack(
        "{so so ss ss si si si si si sI sb ss? sb so so}", "uuid", json_from_bytes(gpu->uuid),
        "name", json_from_bytes(gpu->name), "pci_bus_id", gpu->pci_bus_id, "vendor",
        vendor_name(gpu->vendor), "index", gpu->index, "minor", gpu->minor, "numa_node",
        gpu->numa_node, "capability_major", gpu->capability_major, "capability_minor",
        gpu->capability_minor, "memory_mib", (json_int_t)gpu->memory_mib, "unified_memory",
        gpu->unified_memory, "compute_mode", compute_mode_name(gpu->compute_mode), "mig_enabled",
        gpu->mig_mode == MIG_ENABLED, "slices", slices, "lanes", lanes);
    json_object_set_new(entry, "gfx_target", json_nonempty(gpu->amd.target));
    json_object_set_new(entry, "memory_reserved_mib", json_known(gpu->memory_reserved_mib));
    json_object_set_new(entry, "partition", json_known(gpu->amd.partition));
    return entry;
}

json_t *known_gpus_to_json(const struct node *node)
{
    json_t *cards = json_array();
    for (size_t i = 0; i < node->gpu_count; i++)
        json_array_append_new(cards, card_entry(node, i));
    return json_pack("{so si si sI sI sb so}", "driver_version",
                     json_from_bytes(node->driver_version), "cuda_major", node->cuda_major,
                     "cuda_minor", node->cuda_minor, "cpu_milli", (json_int_t)node->cpu_milli,
                     "ram_mib", (json_int_t)node->ram_mib, "may_set_modes", node->may_set_modes,
                     "cards", cards);
}

static int small_number(const json_t *json, const char *key)
{
    return (int)json_get_integer(json, key, UNKNOWN);
}

static struct mig_slice slice_of_entry(const json_t *json)
{
    struct mig_slice slice = {
        .index = small_number(json, "index"),
        .gpu_instance = small_number(json, "gpu_instance"),
        .compute_instance = small_number(json, "compute_instance"),
        .memory_mib = json_get_integer(json, "memory_mib", UNKNOWN),
        .memory_used_mib = UNKNOWN,
        .multiprocessors = UNKNOWN,
    };
    JSON_COPY_BYTES(slice.uuid, json, "uuid");
    JSON_COPY_BYTES(slice.profile, json, "profile");
    return slice;
}

static void read_card_entry(struct node *node, size_t place, const json_t *json)
{
    struct gpu *gpu = &node->gpus[place];
    JSON_COPY_BYTES(gpu->uuid, json, "uuid");
    JSON_COPY_BYTES(gpu->name, json, "name");
    JSON_COPY_BYTES(gpu->pci_bus_id, json, "pci_bus_id");
    if (string_equal(json_get_string(json, "vendor", ""), vendor_name(VENDOR_AMD)))
        gpu->vendor = VENDOR_AMD;
    JSON_COPY_BYTES(gpu->amd.target, json, "gfx_target");
    gpu->amd.partition = small_number(json, "partition");
    gpu->index = small_number(json, "index");
    gpu->minor = small_number(json, "minor");
    gpu->numa_node = small_number(json, "numa_node");
    gpu->capability_major = small_number(json, "capability_major");
    gpu->capability_minor = small_number(json, "capability_minor");
    gpu->memory_mib = json_get_integer(json, "memory_mib", UNKNOWN);
    gpu->memory_reserved_mib = json_get_integer(json, "memory_reserved_mib", UNKNOWN);
    gpu->unified_memory = json_get_bool(json, "unified_memory");
    gpu->compute_mode = compute_mode_from_name(json_get_string(json, "compute_mode", ""));
    gpu->mig_mode = json_get_bool(json, "mig_enabled") ? MIG_ENABLED : MIG_UNSUPPORTED;

    const json_t *slices = json_object_get(json, "slices"), *lanes = json_object_get(json, "lanes");
    for (size_t i = 0; i < json_array_size(slices); i++)
        *ARRAY_PUSH(gpu->slices, gpu->slice_count) = slice_of_entry(json_array_get(slices, i));
    for (size_t i = 0; i < place; i++) {
        uint8_t count = (uint8_t)json_integer_value(json_array_get(lanes, i));
        if (count)
            node_set_link(node, place, i, (struct link){.nvlinks = count});
    }
}

struct node *known_gpus_from_json(const json_t *json, bool listed_only)
{
    AUTO_JSON json_t *cards = json_copy(json_object_get(json, "cards"));
    if (!json_is_array(cards) || json_array_size(cards) > NODE_MAX_GPUS)
        return NULL;
    for (size_t i = json_array_size(cards); listed_only && i-- > 0;) {
        if (small_number(json_array_get(cards, i), "index") == UNKNOWN)
            json_array_remove(cards, i);
    }
    struct node *node = node_new("", json_array_size(cards));
    node->cpu_milli = json_get_integer(json, "cpu_milli", UNKNOWN);
    node->ram_mib = json_get_integer(json, "ram_mib", UNKNOWN);
    node->may_set_modes = json_get_bool(json, "may_set_modes");
    JSON_COPY_BYTES(node->driver_version, json, "driver_version");
    node->cuda_major = small_number(json, "cuda_major");
    node->cuda_minor = small_number(json, "cuda_minor");
    for (size_t i = 0; i < node->gpu_count; i++)
        read_card_entry(node, i, json_array_get(cards, i));
    return node;
}
