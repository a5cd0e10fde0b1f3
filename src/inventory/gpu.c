#include "inventory/gpu.h"

#include "base/text.h"

static const char *const mode_names[] = {
    [COMPUTE_MODE_DEFAULT] = "default",
    [COMPUTE_MODE_EXCLUSIVE_PROCESS] = "exclusive_process",
    [COMPUTE_MODE_EXCLUSIVE_THREAD] = "exclusive_thread",
    [COMPUTE_MODE_PROHIBITED] = "prohibited",
};

void gpu_init(struct gpu *gpu)
{
    *gpu = (struct gpu){
        .index = UNKNOWN,
        .minor = UNKNOWN,
        .numa_node = UNKNOWN,
        .pci_class = UNKNOWN,
        .capability_major = UNKNOWN,
        .capability_minor = UNKNOWN,
        .memory_mib = UNKNOWN,
        .memory_reserved_mib = UNKNOWN,
        .amd = {.partition = UNKNOWN, .ordinal = UNKNOWN},
        .health_since_ms = UNKNOWN,
        .memory_used_mib = UNKNOWN,
        .meters = meters_unknown(),
        .faults = faults_unknown(),
    };
}

void gpu_put_back(struct gpu *gpu)
{
    if (gpu->set_aside) {
        gpu->health = HEALTH_HEALTHY;
        *gpu->health_reason = '\0';
    }
    gpu->set_aside = gpu->transient = false;
    for (size_t i = 0; i < gpu->slice_count; i++)
        *gpu->slices[i].fault = '\0';
    gpu->health_since_ms = UNKNOWN;
    *gpu->health_jobs = '\0';
}

int64_t nominal_gib(int64_t memory_mib)
{
    /* docs/requests.md lists these too. */
    static const int64_t sold_gib[] = {1,  2,   3,   4,   5,   6,   8,   10, 11, 12,
                                       16, 20,  24,  32,  40,  48,  64,  72, 80, 94,
                                       96, 128, 141, 144, 180, 192, 256, 288};
    for (size_t i = 0; i < ARRAY_LEN(sold_gib); i++) {
        int64_t sold_mib = sold_gib[i] * 1024;
        if (sold_mib >= memory_mib)
            return memory_mib * 100 >= sold_mib * 92 ? sold_gib[i] : UNKNOWN;
    }
    return UNKNOWN;
}

const char *vendor_name(enum vendor vendor)
{
    return vendor == VENDOR_AMD ? "amd" : "nvidia";
}

const char *compute_mode_name(enum compute_mode mode)
{
    return mode_names[mode];
}

enum compute_mode compute_mode_from_name(const char *name)
{
    int found = string_index(mode_names, ARRAY_LEN(mode_names), name);
    return found < 0 ? COMPUTE_MODE_UNKNOWN : (enum compute_mode)found;
}

const char *health_name(enum health health)
{
    static const char *const names[] = {"healthy", "unhealthy", "lost", "inaccessible", "drained"};
    return names[health];
}

const char *recovery_action_name(enum recovery_action action)
{
    static const char *const names[] = {NULL,     "none",      "reset",
                                        "reboot", "drain_p2p", "drain_and_reset"};
    return names[action];
}

const char *fabric_state_name(enum fabric_state state)
{
    static const char *const names[] = {NULL, "up", "starting", "failed"};
    return names[state];
}

const char *gpu_family(int major, int minor)
{
    static const char *const by_major[] = {
        [1] = "tesla",      [2] = "fermi",      [3] = "kepler", [5] = "maxwell",
        [6] = "pascal",     [7] = "volta",      [8] = "ampere", [9] = "hopper",
        [10] = "blackwell", [12] = "blackwell", [13] = "rubin",
    };
    if (major <= 0)
        return "";
    if (major == 7 && minor >= 5)
        return "turing";
    if (major == 8 && minor >= 9)
        return "ada-lovelace";
    return (size_t)major < ARRAY_LEN(by_major) && by_major[major] ? by_major[major] : "undefined";
}
