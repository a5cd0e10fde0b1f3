#include "inventory/node_json.h"

#include "base/alloc.h"
#include "base/text.h"

static const char *const pcie_names[] = {
    [PCIE_SYSTEM] = "system",           [PCIE_NUMA_NODE] = "numa_node",
    [PCIE_HOST_BRIDGE] = "host_bridge", [PCIE_SWITCHES] = "switches",
    [PCIE_SWITCH] = "switch",           [PCIE_BOARD] = "board",
};
static const char *const mig_names[] = {[MIG_UNSUPPORTED] = NULL, "disabled", "enabled"};

static json_t *version_to_json(int major, int minor)
{
    return major == UNKNOWN ? json_null() : json_sprintf("%d.%d", major, MAX(minor, 0));
}

static json_t *slice_to_json(const struct gpu *gpu, const struct mig_slice *slice)
{
    json_t *object = json_object();
    json_object_set_new(object, "uuid", json_nonempty(slice->uuid));
    json_object_set_new(object, "profile", json_nonempty(slice->profile));
    json_object_set_new(object, "index", json_known(slice->index));
    json_object_set_new(object, "gpu_instance_id", json_known(slice->gpu_instance));
    json_object_set_new(object, "compute_instance_id", json_known(slice->compute_instance));
    json_object_set_new(object, "memory_mib", json_known(slice->memory_mib));
    json_object_set_new(object, "memory_used_mib", json_known(slice->memory_used_mib));
    json_object_set_new(object, "multiprocessors", json_known(slice->multiprocessors));
    json_object_set_new(object, "health",
                        json_string(health_name(*slice->fault ? HEALTH_UNHEALTHY : gpu->health)));
    json_object_set_new(object, "health_reason",
                        json_nonempty(*slice->fault ? slice->fault : gpu->health_reason));
    return object;
}

static json_t *process_to_json(const struct gpu_process *process)
{
    const char *drawing = process->computes ? "compute+graphics" : "graphics";
    json_t *object = json_object();
    json_object_set_new(object, "pid", json_integer(process->pid));
    json_object_set_new(object, "name", json_nonempty(process->name));
    json_object_set_new(object, "memory_mib", json_known(process->memory_mib));
    json_object_set_new(object, "type", json_string(process->draws ? drawing : "compute"));
    json_object_set_new(object, "gpu_instance_id", json_known(process->gpu_instance));
    json_object_set_new(object, "compute_instance_id", json_known(process->compute_instance));
    return object;
}

static void add_links(json_t *object, const struct node *node, size_t place)
{
    json_t *peers = json_array(), *links = json_array();
    for (size_t i = 0; i < node->gpu_count; i++) {
        struct link link = node_link(node, place, i);
        if (i == place || (!link.nvlinks && !link.pcie))
            continue;
        int peer = node->gpus[i].index;
        if (link.nvlinks)
            json_array_append_new(peers, json_known(peer));
        json_array_append_new(links, json_pack("{so si ss?}", "index", json_known(peer), "nvlinks",
                                               link.nvlinks, "pcie", pcie_names[link.pcie]));
    }
    json_object_set_new(object, "nvlink", peers);
    json_object_set_new(object, "links", links);
}

static json_t *failed_jobs_to_json(const struct gpu *gpu)
{
    AUTO_STRINGS struct strings ids = {0};
    if (*gpu->health_jobs)
        strings_split(&ids, gpu->health_jobs, ',');
    return json_from_strings(&ids);
}

static json_t *faults_to_json(const struct faults *faults)
{
    const char *remapping = faults->remap_pending == 1 ? "pending" : "ok";
    if (faults->remap_failed == 1)
        remapping = "failed";
    else if (faults->remap_pending == UNKNOWN)
        remapping = NULL;
    return json_pack("{so so so ss?}", "last_xid", json_known(faults_last_xid(faults)),
                     "ecc_corrected", json_known(faults->ecc_corrected), "ecc_uncorrected",
                     json_known(faults->ecc_uncorrected), "row_remapping", remapping);
}

static json_t *gpu_to_json(const struct node *node, size_t place)
{
    const struct gpu *gpu = &node->gpus[place];
    json_t *object = json_object();
    json_object_set_new(object, "uuid", json_nonempty(gpu->uuid));
    json_object_set_new(object, "index", json_known(gpu->index));
    json_object_set_new(object, "minor", json_known(gpu->minor));
    json_object_set_new(object, "pci_bus_id", json_nonempty(gpu->pci_bus_id));
    json_object_set_new(object, "vendor", json_string(vendor_name(gpu->vendor)));
    json_object_set_new(object, "name", json_nonempty(gpu->name));
    json_object_set_new(object, "memory_mib", json_known(gpu->memory_mib));
    json_object_set_new(object, "memory_reserved_mib", json_known(gpu->memory_reserved_mib));
    json_object_set_new(object, "nominal_gib", json_known(nominal_gib(gpu->memory_mib)));
    json_object_set_new(object, "unified_memory", json_boolean(gpu->unified_memory));
    json_object_set_new(object, "memory_used_mib", json_known(gpu->memory_used_mib));
    json_object_set_new(object, "compute_capability",
                        version_to_json(gpu->capability_major, gpu->capability_minor));
    json_object_set_new(object, "gfx_target", json_nonempty(gpu->amd.target));
    json_object_set_new(object, "partition", json_known(gpu->amd.partition));
    json_object_set_new(object, "compute_mode",
                        json_nonempty(compute_mode_name(gpu->compute_mode)));
    json_object_set_new(object, "mps", json_boolean(gpu->mps));
    json_object_set_new(object, "health", json_string(health_name(gpu->health)));
    json_object_set_new(object, "health_reason", json_nonempty(gpu->health_reason));
    json_object_set_new(object, "health_since", json_time(gpu->health_since_ms));
    json_object_set_new(object, "failed_jobs", failed_jobs_to_json(gpu));
    json_object_update_new(object, faults_to_json(&gpu->faults));
    json_object_set_new(object, "recovery_action",
                        json_nonempty(recovery_action_name(gpu->recovery)));
    json_object_set_new(object, "fabric", json_nonempty(fabric_state_name(gpu->fabric)));
    json_object_set_new(object, "numa_node", json_known(gpu->numa_node));
    add_links(object, node, place);

    json_t *slices = json_array(), *processes = json_array();
    for (size_t i = 0; i < gpu->slice_count; i++)
        json_array_append_new(slices, slice_to_json(gpu, &gpu->slices[i]));
    for (size_t i = 0; i < gpu->process_count; i++)
        json_array_append_new(processes, process_to_json(&gpu->processes[i]));
    json_object_set_new(object, "mig_mode", json_nonempty(mig_names[gpu->mig_mode]));
    json_object_set_new(object, "mig", slices);
    json_object_set_new(object, "processes", processes);
    return object;
}

static json_t *cpus_to_json(int64_t cpu_milli)
{
    if (cpu_milli == UNKNOWN)
        return json_null();
    return cpu_milli % 1000 ? json_real((double)cpu_milli / 1000) : json_integer(cpu_milli / 1000);
}

json_t *node_to_json(const struct node *node)
{
    json_t *driver = json_object();
    json_object_set_new(driver, "state", json_string(driver_state_name(node->driver_state)));
    json_object_set_new(driver, "problem", json_nonempty(node->driver_problem));
    json_object_set_new(driver, "version", json_nonempty(node->driver_version));
    json_object_set_new(driver, "cuda_version",
                        version_to_json(node->cuda_major, node->cuda_minor));

    json_t *gpus = json_array();
    for (size_t i = 0; i < node->gpu_count; i++)
        json_array_append_new(gpus, gpu_to_json(node, i));

    json_t *object = json_object();
    json_object_set_new(object, "host", json_nonempty(node->name));
    json_object_set_new(object, "simulated", json_boolean(node->simulated));
    json_object_set_new(object, "cpus", cpus_to_json(node->cpu_milli));
    json_object_set_new(object, "ram_mib", json_known(node->ram_mib));
    json_object_set_new(object, "driver", driver);
    json_object_set_new(object, "gpus", gpus);
    return object;
}

json_t *node_to_offer(const struct node *node)
{
    json_t *object = node_to_json(node);
    json_object_update_new(object, json_pack("{so sb}", "labels", json_from_strings(&node->labels),
                                             "may_set_modes", node->may_set_modes));
    for (size_t i = 0; i < node->gpu_count; i++) {
        json_t *gpu = json_array_get(json_object_get(object, "gpus"), i);
        json_object_set_new(gpu, "fabric_clique", json_nonempty(node->gpus[i].fabric_clique));
        json_object_set_new(gpu, "transient", json_boolean(node->gpus[i].transient));
        json_object_set_new(gpu, "memory_used_mib", json_null());
        json_object_set_new(gpu, "processes", json_array());
        for (size_t j = 0; j < node->gpus[i].slice_count; j++)
            json_object_set_new(json_array_get(json_object_get(gpu, "mig"), j), "memory_used_mib",
                                json_null());
    }
    return object;
}

static int int_of(const json_t *object, const char *key)
{
    return (int)json_get_integer(object, key, UNKNOWN);
}

static void version_from_json(const json_t *object, const char *key, int *major, int *minor)
{
    const char *text = json_get_string(object, key, NULL);
    char *dot = NULL;
    *major = text ? (int)strtol(text, &dot, 10) : UNKNOWN;
    *minor = dot && *dot ? (int)strtol(dot + 1, NULL, 10) : UNKNOWN;
}

static void slice_from_json(const json_t *json, const struct gpu *gpu, struct mig_slice *slice)
{
    /* A slice with no fault of its own has its card's reason. */
    JSON_COPY_BYTES(slice->fault, json, "health_reason");
    if (string_equal(slice->fault, gpu->health_reason))
        *slice->fault = '\0';
    JSON_COPY_BYTES(slice->uuid, json, "uuid");
    JSON_COPY_BYTES(slice->profile, json, "profile");
    slice->index = int_of(json, "index");
    slice->gpu_instance = int_of(json, "gpu_instance_id");
    slice->compute_instance = int_of(json, "compute_instance_id");
    slice->memory_mib = json_get_integer(json, "memory_mib", UNKNOWN);
    slice->memory_used_mib = UNKNOWN;
    slice->multiprocessors = int_of(json, "multiprocessors");
}

/* A state from a later release counts as unhealthy, so that no job is placed on the card. */
static enum health health_from_name(const char *name)
{
    for (enum health health = HEALTH_HEALTHY; health <= HEALTH_DRAINED; health++) {
        if (string_equal(health_name(health), name))
            return health;
    }
    return HEALTH_UNHEALTHY;
}

static void gpu_from_json(const json_t *json, struct gpu *gpu)
{
    JSON_COPY_BYTES(gpu->uuid, json, "uuid");
    JSON_COPY_BYTES(gpu->name, json, "name");
    JSON_COPY_BYTES(gpu->pci_bus_id, json, "pci_bus_id");
    JSON_COPY_BYTES(gpu->fabric_clique, json, "fabric_clique");
    JSON_COPY_BYTES(gpu->amd.target, json, "gfx_target");
    JSON_COPY_BYTES(gpu->health_reason, json, "health_reason");
    gpu->index = int_of(json, "index");
    gpu->minor = int_of(json, "minor");
    gpu->numa_node = int_of(json, "numa_node");
    bool amd = string_equal(json_get_string(json, "vendor", ""), vendor_name(VENDOR_AMD));
    gpu->vendor = amd ? VENDOR_AMD : VENDOR_NVIDIA;
    gpu->memory_mib = json_get_integer(json, "memory_mib", UNKNOWN);
    gpu->memory_reserved_mib = json_get_integer(json, "memory_reserved_mib", UNKNOWN);
    gpu->unified_memory = json_get_bool(json, "unified_memory");
    gpu->mps = json_get_bool(json, "mps");
    gpu->transient = json_get_bool(json, "transient");
    for (enum fabric_state state = FABRIC_UP; state <= FABRIC_FAILED; state++) {
        if (string_equal(fabric_state_name(state), json_get_string(json, "fabric", "")))
            gpu->fabric = state;
    }
    for (enum recovery_action action = RECOVERY_NONE; action <= RECOVERY_DRAIN_AND_RESET;
         action++) {
        if (string_equal(recovery_action_name(action),
                         json_get_string(json, "recovery_action", "")))
            gpu->recovery = action;
    }
    version_from_json(json, "compute_capability", &gpu->capability_major, &gpu->capability_minor);
    gpu->compute_mode = compute_mode_from_name(json_get_string(json, "compute_mode", ""));
    gpu->health = health_from_name(json_get_string(json, "health", ""));
    int mig_mode =
        string_index(mig_names, ARRAY_LEN(mig_names), json_get_string(json, "mig_mode", ""));
    gpu->mig_mode = (enum mig_mode)MAX(mig_mode, 0);
    const json_t *slices = json_object_get(json, "mig");
    for (size_t i = 0; i < json_array_size(slices); i++)
        slice_from_json(json_array_get(slices, i), gpu, ARRAY_PUSH(gpu->slices, gpu->slice_count));
}

static void links_from_json(const json_t *links, struct node *node, size_t place)
{
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *json = json_array_get(links, i);
        int pcie =
            string_index(pcie_names, ARRAY_LEN(pcie_names), json_get_string(json, "pcie", ""));
        struct link link = {(uint8_t)json_get_integer(json, "nvlinks", 0), (uint8_t)MAX(pcie, 0)};
        for (size_t peer = 0; peer < place; peer++) {
            if (node->gpus[peer].index == int_of(json, "index"))
                node_set_link(node, place, peer, link);
        }
    }
}

struct node *node_from_offer(const json_t *json)
{
    const json_t *gpus = json_object_get(json, "gpus"), *cpus = json_object_get(json, "cpus");
    const json_t *driver = json_object_get(json, "driver");
    const char *name = json_get_string(json, "host", "");
    if (!*name || json_array_size(gpus) > NODE_MAX_GPUS)
        return NULL;
    struct node *node = node_new(name, json_array_size(gpus));
    node->simulated = json_get_bool(json, "simulated");
    node->may_set_modes = json_get_bool(json, "may_set_modes");
    if (json_number_value(cpus) > 0 && json_number_value(cpus) < INT32_MAX)
        node->cpu_milli = (int64_t)(json_number_value(cpus) * 1000 + 0.5);
    node->ram_mib = json_get_integer(json, "ram_mib", UNKNOWN);
    json_to_strings(json_object_get(json, "labels"), &node->labels);
    while (
        node->driver_state < DRIVER_FAILED &&
        !string_equal(driver_state_name(node->driver_state), json_get_string(driver, "state", "")))
        node->driver_state++;
    JSON_COPY_BYTES(node->driver_problem, driver, "problem");
    JSON_COPY_BYTES(node->driver_version, driver, "version");
    version_from_json(driver, "cuda_version", &node->cuda_major, &node->cuda_minor);
    for (size_t i = 0; i < node->gpu_count; i++) {
        gpu_from_json(json_array_get(gpus, i), &node->gpus[i]);
        links_from_json(json_object_get(json_array_get(gpus, i), "links"), node, i);
    }
    return node;
}
