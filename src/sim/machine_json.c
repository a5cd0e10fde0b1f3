/* The machine file. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "base/alloc.h"
#include "nvml/notation.h"
#include "sim/fields.h"
#include "sim/formats.h"
#include "sim/json_text.h"

#define MAX_MEMORY_MIB (INT64_C(1) << 30)
#define MAX_INSTANCE_ID 255
#define MAX_XID 999
#define MAX_LATENCY_US 60000000
#define MULTIPROCESSORS_PER_SLICE 14 /* as on an A100 */

/* Calls `read` on each item of a list. null is an empty one. */
static int read_list(void *target, const json_t *list, const char *noun,
                     int (*read)(void *, const json_t *, struct error *), struct error *err)
{
    if (!json_is_array(list) && !json_is_null(list))
        return value_reject(list, "a list", err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (read(target, json_array_get(list, i), err) < 0)
            return error_wrap(err, "%s %zu", noun, i);
    }
    return 0;
}

static const char *string_or_empty(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static int read_version(const json_t *value, int64_t *version, struct error *err)
{
    AUTO_FREE char *number = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    *version = version_parse(json_is_number(value) && number ? number : string_or_empty(value));
    if (*version == UNKNOWN && !json_is_null(value))
        return value_reject(value, "a version such as \"8.6\"", err);
    return 0;
}

/* UUIDs end up in lists split by commas, and in the names of files. */
static int check_uuid(const char *uuid, struct error *err)
{
    for (const char *c = uuid; *c; c++) {
        if (!isgraph((unsigned char)*c) || *c == ',')
            return error_set(err, ERROR_INVALID,
                             "uuid: '%s' must be ASCII, with no space and no comma", uuid);
    }
    return 0;
}

static int read_process_type(void *target, const json_t *value, struct error *err)
{
    struct sim_process *process = target;
    process->contexts = contexts_parse(string_or_empty(value));
    if (!process->contexts && !json_is_null(value))
        return value_reject(value, "compute, graphics, mps or compute+graphics", err);
    return 0;
}

static bool is_display_server(const char *command)
{
    static const char *const names[] = {
        "X",           "Xorg", "Xwayland", "gnome-shell", "kwin_x11",    "kwin_wayland", "mutter",
        "plasmashell", "sway", "weston",   "Hyprland",    "cosmic-comp", "cinnamon",     "xfwm4",
    };
    AUTO_FREE char *program = xstrndup(command, strcspn(command, " "));
    return string_index(names, ARRAY_LEN(names), basename(program)) >= 0;
}

static int read_process(void *card, const json_t *value, struct error *err)
{
    static const struct field fields[] = {
        {"pid", INTEGER_AT(struct sim_process, pid, INT_MAX), .required = true},
        {"name", STRING_AT(struct sim_process, name)},
        {"memory_mib", INTEGER_AT(struct sim_process, memory_mib, MAX_MEMORY_MIB)},
        {"type", READ_BY(read_process_type)},
        {"gpu_instance_id", INTEGER_AT(struct sim_process, gpu_instance, MAX_INSTANCE_ID)},
        {"compute_instance_id", INTEGER_AT(struct sim_process, compute_instance, MAX_INSTANCE_ID)},
    };
    struct sim_process *process = card_add_process(card, err);
    if (!process || fields_read(value, fields, ARRAY_LEN(fields), process, err) < 0)
        return -1;
    if (!process->contexts)
        process->contexts = is_display_server(process->name) ? CONTEXT_GRAPHICS : CONTEXT_COMPUTE;
    if (process->gpu_instance != UNKNOWN && process->compute_instance == UNKNOWN)
        process->compute_instance = 0;
    return 0;
}

static int read_processes(void *card, const json_t *value, struct error *err)
{
    return read_list(card, value, "process", read_process, err);
}

struct slice_input {
    struct sim_slice slice;
    int64_t memory_mib, multiprocessors;
};

static int read_slice_input(struct slice_input *input, const json_t *value, struct error *err)
{
    static const struct field fields[] = {
        {"profile", STRING_AT(struct slice_input, slice.profile), .required = true},
        {"uuid", STRING_AT(struct slice_input, slice.uuid)},
        {"memory_mib", INTEGER_AT(struct slice_input, memory_mib, MAX_MEMORY_MIB)},
        {"multiprocessors", INTEGER_AT(struct slice_input, multiprocessors, 4096)},
        {"index", INTEGER_AT(struct slice_input, slice.index, CARD_MAX_SLICES - 1)},
        {"gpu_instance_id", INTEGER_AT(struct slice_input, slice.gpu_instance, MAX_INSTANCE_ID)},
        {"gpu_instance", INTEGER_AT(struct slice_input, slice.gpu_instance, MAX_INSTANCE_ID)},
        {"gi", INTEGER_AT(struct slice_input, slice.gpu_instance, MAX_INSTANCE_ID)},
        {"compute_instance_id",
         INTEGER_AT(struct slice_input, slice.compute_instance, MAX_INSTANCE_ID)},
        {"compute_instance",
         INTEGER_AT(struct slice_input, slice.compute_instance, MAX_INSTANCE_ID)},
        {"ci", INTEGER_AT(struct slice_input, slice.compute_instance, MAX_INSTANCE_ID)},
    };
    if (!json_is_string(value))
        return fields_read(value, fields, ARRAY_LEN(fields), input, err);
    STRING_COPY(input->slice.profile, json_string_value(value));
    return 0;
}

static int read_slice(void *target, const json_t *value, struct error *err)
{
    struct sim_card *card = target;
    struct sim_slice *slice = card_add_slice(card, err);
    if (!slice)
        return -1;
    struct slice_input input = {*slice, .memory_mib = UNKNOWN, .multiprocessors = UNKNOWN};
    if (read_slice_input(&input, value, err) < 0 || check_uuid(input.slice.uuid, err) < 0)
        return -1;
    struct mig_profile profile;
    if (!mig_profile_parse(input.slice.profile, &profile))
        return error_set(err, ERROR_INVALID, "'%s' is not a profile such as 1g.10gb or 1c.3g.40gb",
                         input.slice.profile);
    if (input.memory_mib == UNKNOWN)
        input.memory_mib = MIN(profile.memory_gb * INT64_C(1024),
                               card->memory_mib > 0 ? card->memory_mib : MAX_MEMORY_MIB);
    if (input.multiprocessors == UNKNOWN)
        input.multiprocessors = profile.compute_slices * MULTIPROCESSORS_PER_SLICE;
    if (input.slice.index == UNKNOWN)
        input.slice.index = slice->index;
    *slice = input.slice;
    slice->attributes = (struct nvml_attributes){
        .multiprocessors = (uint32_t)input.multiprocessors,
        .copy_engines = profile.gpu_slices,
        .gpu_slices = profile.gpu_slices,
        .compute_slices = profile.compute_slices,
        .memory_mib = (uint64_t)input.memory_mib,
    };
    return 0;
}

static int read_slices(void *card, const json_t *value, struct error *err)
{
    return read_list(card, value, "slice", read_slice, err);
}

static int read_mig_enabled(void *target, const json_t *value, struct error *err)
{
    struct sim_card *card = target;
    card->mig = json_is_true(value) ? SIM_MIG_ON : SIM_MIG_OFF;
    return json_is_boolean(value) ? 0 : value_reject(value, "true or false", err);
}

static int read_mig(void *target, const json_t *value, struct error *err)
{
    static const struct field fields[] = {
        {"enabled", READ_BY(read_mig_enabled)},
        {"slices", READ_BY(read_slices)},
        {"devices", READ_BY(read_slices)},
    };
    struct sim_card *card = target;
    card->mig = json_is_null(value) ? SIM_MIG_UNSUPPORTED : SIM_MIG_ON;
    if (json_is_boolean(value))
        return read_mig_enabled(card, value, err);
    if (!json_is_object(value))
        return read_slices(card, value, err);
    if (fields_read(value, fields, ARRAY_LEN(fields), card, err) < 0)
        return -1;
    if (card->mig == SIM_MIG_OFF && card->slice_count)
        return error_set(err, ERROR_INVALID, "there are slices, but \"enabled\" is false");
    return 0;
}

static int add_lane(struct sim_card *card, int peer, struct error *err)
{
    if (card->lane_count == NVML_MOST_LINKS)
        return error_set(err, ERROR_INVALID, "more than the limit of %d lanes", NVML_MOST_LINKS);
    card->lanes[card->lane_count++] = peer;
    return 0;
}

static int read_lane(void *card, const json_t *value, struct error *err)
{
    int64_t peer = 0;
    if (value_to_integer(value, MACHINE_MAX_CARDS - 1, &peer, err) < 0)
        return -1;
    return add_lane(card, (int)peer, err);
}

static int read_nvlink(void *card, const json_t *value, struct error *err)
{
    if (json_is_array(value) || json_is_null(value))
        return read_list(card, value, "item", read_lane, err);
    if (!string_equal(string_or_empty(value), "switch"))
        return value_reject(value, "a list of card indexes or \"switch\"", err);
    card_join_switch(card);
    return 0;
}

static int read_xid(void *target, const json_t *value, struct error *err)
{
    static const struct field fields[] = {
        {"xid", INTEGER_AT(struct sim_xid, xid, MAX_XID), .required = true},
        {"gpu_instance_id", INTEGER_AT(struct sim_xid, gpu_instance, MAX_INSTANCE_ID)},
        {"compute_instance_id", INTEGER_AT(struct sim_xid, compute_instance, MAX_INSTANCE_ID)},
    };
    struct sim_card *card = target;
    if (card->xid_count == CARD_MAX_XIDS)
        return error_set(err, ERROR_INVALID, "more than the limit of %d", CARD_MAX_XIDS);
    struct sim_xid *xid = &card->xids[card->xid_count++];
    xid->gpu_instance = xid->compute_instance = UNKNOWN;
    return json_is_object(value) ? fields_read(value, fields, ARRAY_LEN(fields), xid, err)
                                 : value_to_integer(value, MAX_XID, &xid->xid, err);
}

static int read_xids(void *card, const json_t *value, struct error *err)
{
    if (json_is_array(value) || json_is_null(value))
        return read_list(card, value, "item", read_xid, err);
    return read_xid(card, value, err);
}

static int read_bus_id(void *target, const json_t *value, struct error *err)
{
    struct sim_card *card = target;
    if (!json_is_null(value) && !bus_id_parse(string_or_empty(value), &card->pci))
        return value_reject(value, "a bus id such as \"00000000:3B:00.0\"", err);
    return 0;
}

static int read_pci_class(void *target, const json_t *value, struct error *err)
{
    static const char *const names[] = {"graphics", "compute"};
    struct sim_card *card = target;
    int found = string_index(names, ARRAY_LEN(names), string_or_empty(value));
    if (found >= 0)
        card->pci_class = found ? 0x030200 : 0x030000;
    return found >= 0 || json_is_null(value) ? 0 : value_reject(value, "graphics or compute", err);
}

/* -1 is how sysfs says that there is none. */
static int read_numa_node(void *target, const json_t *value, struct error *err)
{
    struct sim_card *card = target;
    if (json_is_null(value) || json_integer_value(value) == -1)
        return 0;
    return value_to_integer(value, 1023, &card->numa_node, err);
}

static int read_capability(void *target, const json_t *value, struct error *err)
{
    struct sim_card *card = target;
    if (read_version(value, &card->capability, err) < 0)
        return -1;
    /* The data-centre parts since the A100 can be split. A later "mig" overrides this. */
    int64_t major = card->capability / 1000;
    if (card->capability == 8000 || major == 9 || major == 10)
        card->mig = SIM_MIG_OFF;
    return 0;
}

static int read_mode(void *target, const json_t *value, struct error *err)
{
    struct sim_card *card = target;
    card->file_mode = mode_parse(string_or_empty(value));
    if (card->file_mode == UNKNOWN && !json_is_null(value))
        return value_reject(value, "default, exclusive_process, exclusive_thread or prohibited",
                            err);
    return 0;
}

static int read_clique(void *target, const json_t *value, struct error *err)
{
    struct sim_card *card = target;
    if (json_is_null(value))
        return 0;
    AUTO_STRINGS struct strings parts = {0};
    strings_split(&parts, string_or_empty(value), '.');
    int64_t clique = 0;
    if (parts.count != 2 || !uuid_parse(parts.items[0], card->fabric.cluster_uuid) ||
        integer_parse(parts.items[1], 0, UINT32_MAX, &clique, NULL) < 0)
        return value_reject(value, "a cluster's UUID, a dot and a clique's number", err);
    card->fabric.clique = (uint32_t)clique;
    card->fabric.state = NVML_GPU_FABRIC_STATE_COMPLETED;
    return 0;
}

static int read_fabric(void *target, const json_t *value, struct error *err)
{
    enum { NOT_STARTED, IN_PROGRESS, FAILED, HEALTHY, UNHEALTHY, LIMITED };
    static const char *const names[] = {"not_started", "in_progress", "failed",
                                        "healthy",     "unhealthy",   "limited"};
    struct sim_card *card = target;
    int found = string_index(names, ARRAY_LEN(names), string_or_empty(value));
    if (found < 0)
        return json_is_null(value)
                   ? 0
                   : value_reject(value,
                                  "not_started, in_progress, failed, healthy, unhealthy or limited",
                                  err);
    card->fabric.state = (uint8_t)(NVML_GPU_FABRIC_STATE_NOT_STARTED + MIN(found, FAILED));
    card->fabric.status = found == FAILED ? NVML_ERROR_UNKNOWN : NVML_SUCCESS;
    if (found >= HEALTHY)
        card->fabric_health = (uint8_t)(NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY + found - HEALTHY);
    return 0;
}

static int read_recovery_action(void *target, const json_t *value, struct error *err)
{
    static const char *const names[] = {"none", "reset", "reboot", "drain_p2p", "drain_and_reset"};
    int found = string_index(names, ARRAY_LEN(names), string_or_empty(value));
    if (found < 0 && !json_is_null(value))
        return value_reject(value, "none, reset, reboot, drain_p2p or drain_and_reset", err);
    ((struct sim_card *)target)->recovery_action = found < 0 ? UNKNOWN : found;
    return 0;
}

static int read_retirement(void *target, const json_t *value, struct error *err)
{
    static const char *const names[] = {"ok", "pending"};
    int found = string_index(names, ARRAY_LEN(names), string_or_empty(value));
    if (found < 0 && !json_is_null(value))
        return value_reject(value, "ok or pending", err);
    ((struct sim_card *)target)->retirement_pending = found < 0 ? UNKNOWN : found;
    return 0;
}

static int read_card_fault(void *target, const json_t *value, struct error *err)
{
    static const char *const names[] = {
        [CARD_FAULT_LOST] = "lost",
        [CARD_FAULT_HANG] = "hang",
        [CARD_FAULT_NO_PERMISSION] = "no_permission",
        [CARD_FAULT_RESET_REQUIRED] = "reset_required",
        [CARD_FAULT_CRASH] = "crash",
    };
    int found = string_index(names, ARRAY_LEN(names), string_or_empty(value));
    if (found < 0 && !json_is_null(value))
        return value_reject(value, "lost, hang, no_permission, reset_required or crash", err);
    ((struct sim_card *)target)->fault = (enum card_fault)MAX(found, 0);
    return 0;
}

static int read_remapping(void *target, const json_t *value, struct error *err)
{
    static const char *const names[] = {"ok", "pending", "failed"};
    struct sim_card *card = target;
    int found = string_index(names, ARRAY_LEN(names), string_or_empty(value));
    if (found < 0)
        return json_is_null(value) ? 0 : value_reject(value, "ok, pending or failed", err);
    card->remap_pending = found == 1;
    card->remap_failed = found == 2;
    return 0;
}

static int read_persistence(void *target, const json_t *value, struct error *err)
{
    if (!json_is_boolean(value))
        return json_is_null(value) ? 0 : value_reject(value, "true or false", err);
    ((struct sim_card *)target)->persistence_mode = json_is_true(value);
    return 0;
}

static int read_card(void *machine, const json_t *value, struct error *err)
{
    static const struct field fields[] = {
        {"uuid", STRING_AT(struct sim_card, uuid), .required = true},
        {"name", STRING_AT(struct sim_card, name), .required = true},
        {"minor", INTEGER_AT(struct sim_card, minor, 255)},
        {"pci_bus_id", READ_BY(read_bus_id)},
        {"memory_mib", INTEGER_AT(struct sim_card, memory_mib, MAX_MEMORY_MIB)},
        {"memory_used_mib", INTEGER_AT(struct sim_card, memory_used_mib, MAX_MEMORY_MIB)},
        {"memory_reserved_mib", INTEGER_AT(struct sim_card, memory_reserved_mib, MAX_MEMORY_MIB)},
        {"compute_capability", READ_BY(read_capability)},
        {"compute_mode", READ_BY(read_mode)},
        {"numa_node", READ_BY(read_numa_node)},
        {"nvlink", READ_BY(read_nvlink)},
        {"fault", READ_BY(read_card_fault)},
        {"xid", READ_BY(read_xids)},
        {"ecc_corrected", INTEGER_AT(struct sim_card, memory_corrections, INT_MAX)},
        {"ecc_uncorrected", INTEGER_AT(struct sim_card, ecc_uncorrected, INT_MAX)},
        {"row_remapping", READ_BY(read_remapping)},
        {"page_retirement", READ_BY(read_retirement)},
        {"recovery_action", READ_BY(read_recovery_action)},
        {"persistence_mode", READ_BY(read_persistence)},
        {"processes", READ_BY(read_processes)},
        {"mig", READ_BY(read_mig)},
        {"pcie_switch", INTEGER_AT(struct sim_card, pcie_switch, 255)},
        {"pci_class", READ_BY(read_pci_class)},
        {"fabric_clique", READ_BY(read_clique)},
        {"fabric", READ_BY(read_fabric)},
        {"vgpu_guest", BOOL_AT(struct sim_card, vgpu_guest)},
        {"temperature_c", INTEGER_AT(struct sim_card, temperature_c, 200)},
        {"utilization_percent", INTEGER_AT(struct sim_card, gpu_percent, 100)},
        {"power_mw", INTEGER_AT(struct sim_card, power_mw, INT_MAX)},
        {"power_limit_mw", INTEGER_AT(struct sim_card, power_limit_mw, INT_MAX)},
    };
    struct sim_card *card = machine_add_card(machine, err);
    if (!card)
        return -1;
    card->file_mode = NVML_COMPUTEMODE_DEFAULT;
    if (fields_read(value, fields, ARRAY_LEN(fields), card, err) < 0 ||
        check_uuid(card->uuid, err) < 0)
        return -1;
    return card_complete(card, err);
}

static size_t count_lanes(const struct sim_card *card, int peer)
{
    size_t count = 0;
    for (size_t i = 0; i < card->lane_count; i++)
        count += card->lanes[i] == peer;
    return count;
}

/* A link needs writing down at only one of its ends. */
static int mirror_lanes(struct machine *machine, int index, struct error *err)
{
    const struct sim_card *card = &machine->cards[index];
    for (size_t i = 0; i < card->lane_count; i++) {
        int peer = card->lanes[i];
        if (peer == LANE_TO_SWITCH)
            continue;
        if (peer == index || (size_t)peer >= machine->card_count)
            return error_set(err, ERROR_INVALID, "%d is not the index of another card", peer);
        if (count_lanes(&machine->cards[peer], index) < count_lanes(card, peer) &&
            add_lane(&machine->cards[peer], index, err) < 0)
            return -1;
    }
    return 0;
}

static bool any_has(const json_t *list, const char *key)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_object_get(json_array_get(list, i), key))
            return true;
    }
    return false;
}

static int read_cards(void *target, const json_t *list, struct error *err)
{
    struct machine *machine = target;
    if (read_list(machine, list, "card", read_card, err) < 0)
        return -1;
    /* Made-up addresses could collide with written ones, so it is all or none. */
    bool has_minors = any_has(list, "minor"), has_bus_ids = any_has(list, "pci_bus_id");
    for (int i = 0; (size_t)i < machine->card_count; i++) {
        if (!has_minors)
            machine->cards[i].minor = i;
        if (!has_bus_ids) {
            AUTO_FREE char *bus_id = xasprintf("%x:00.0", i + 1);
            bus_id_parse(bus_id, &machine->cards[i].pci);
        }
        if (mirror_lanes(machine, i, err) < 0)
            return error_wrap(err, "card %d: nvlink", i);
    }
    return 0;
}

static int read_cuda_version(void *target, const json_t *value, struct error *err)
{
    return read_version(value, &((struct machine *)target)->cuda_version, err);
}

static int read_driver_fault(void *target, const json_t *value, struct error *err)
{
    static const char *const names[] = {
        [DRIVER_FAULT_ABSENT] = "no_driver",
        [DRIVER_FAULT_MISMATCH] = "mismatch",
        [DRIVER_FAULT_HANG] = "hang",
    };
    int found = string_index(names, ARRAY_LEN(names), string_or_empty(value));
    if (found < 0 && !json_is_null(value))
        return value_reject(value, "no_driver, mismatch or hang", err);
    ((struct machine *)target)->fault = (enum driver_fault)MAX(found, 0);
    return 0;
}

static int read_latency(void *target, const json_t *value, struct error *err)
{
    static const struct field fields[] = {
        {"process_list", INTEGER_AT(struct sim_latency, process_list_us, MAX_LATENCY_US)},
        {"other", INTEGER_AT(struct sim_latency, other_us, MAX_LATENCY_US)},
    };
    struct machine *machine = target;
    return json_is_null(value)
               ? 0
               : fields_read(value, fields, ARRAY_LEN(fields), &machine->latency, err);
}

static int read_unsupported_call(void *target, const json_t *value, struct error *err)
{
    struct machine *machine = target;
    if (machine->unsupported_call_count == MACHINE_MAX_UNSUPPORTED_CALLS)
        return error_set(err, ERROR_INVALID, "more than the limit of %d",
                         MACHINE_MAX_UNSUPPORTED_CALLS);
    if (!string_starts(string_or_empty(value), "nvml"))
        return value_reject(value, "the name of one of NVML's functions", err);
    string_copy(machine->unsupported_calls[machine->unsupported_call_count++], SIM_STRING_SIZE,
                json_string_value(value));
    return 0;
}

static int read_unsupported_calls(void *machine, const json_t *value, struct error *err)
{
    return read_list(machine, value, "item", read_unsupported_call, err);
}

int machine_read_json(struct machine *machine, const char *text, size_t first_line,
                      struct error *err)
{
    static const struct field fields[] = {
        {"driver_version", STRING_AT(struct machine, driver_version)},
        {"cuda_version", READ_BY(read_cuda_version)},
        {"cpus", INTEGER_AT(struct machine, cpus, 1 << 20)},
        {"ram_mib", INTEGER_AT(struct machine, ram_mib, SIZE_MAX_MIB)},
        {"machine_type", STRING_AT(struct machine, machine_type)},
        {"anyone_sets_modes", BOOL_AT(struct machine, anyone_sets_modes)},
        {"fault", READ_BY(read_driver_fault)},
        {"latency_us", READ_BY(read_latency)},
        {"call_log", STRING_AT(struct machine, call_log)},
        {"unsupported_calls", READ_BY(read_unsupported_calls)},
        {"gpus", READ_BY(read_cards), .required = true},
    };
    AUTO_JSON json_t *root = json_text_read(text, first_line, err);
    return root ? fields_read(root, fields, ARRAY_LEN(fields), machine, err) : -1;
}
