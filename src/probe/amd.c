#include "probe/amd.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "probe/sysfs.h"

#define ERRORS_RECOUNT_MS 5000

static bool may_open(const char *path, struct gpu *gpu)
{
    if (access(path, R_OK | W_OK) == 0)
        return true;
    gpu->health = HEALTH_INACCESSIBLE;
    snprintf(gpu->health_reason, sizeof gpu->health_reason, "this user may not open %.80s: %s",
             path, strerror(errno));
    return false;
}

/* ROCm passes over a card whose render node it cannot open, and numbers the rest. A copy of another
 * host's sysfs comes with no device nodes to try. */
static void number_cards(struct node *node, const struct probe_target *target)
{
    AUTO_FREE char *kfd = xasprintf("%s/kfd", target->device_folder);
    bool has_devices = string_equal(target->sysfs_root, SYSFS_ROOT) || access(kfd, F_OK) == 0;
    int next = 0;
    for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
        AUTO_FREE char *render = xasprintf("%s/dri/renderD%d", target->device_folder, gpu->minor);
        if (!has_devices || (may_open(kfd, gpu) && may_open(render, gpu)))
            gpu->amd.ordinal = next++;
    }
}

/* The board's figure is useless for one partition, and only some drivers give a partition's. */
static int64_t used_mib(const struct kfd_place *place, const struct gpu *gpu)
{
    int64_t mib = gpu->amd.partition == UNKNOWN ? sysfs_mib(place->pci_folder, "mem_info_vram_used")
                                                : UNKNOWN;
    return mib == UNKNOWN ? sysfs_mib(place->node_folder, "mem_banks/0/used_memory") : mib;
}

/* A ROCm program has an entry for every card that it can see, and memory on those that it uses. */
static void read_processes(const char *folder, const struct numbers *pids, bool own_host,
                           const struct kfd_place *place, struct gpu *gpu)
{
    for (size_t i = 0; i < pids->count; i++) {
        AUTO_FREE char *name =
            xasprintf("%" PRId64 "/vram_%" PRId64, pids->items[i], place->gpu_id);
        int64_t bytes = sysfs_number(folder, name);
        if (bytes <= 0)
            continue;
        struct gpu_process *process = ARRAY_PUSH(gpu->processes, gpu->process_count);
        process->pid = (int)pids->items[i];
        process->memory_mib = bytes >> 20;
        process->computes = true;
        process->gpu_instance = process->compute_instance = UNKNOWN;
        AUTO_FREE char *comm = xasprintf("%d/comm", process->pid);
        AUTO_FREE char *program = own_host ? sysfs_text("/proc", comm) : NULL;
        STRING_COPY(process->name, program ? program : "");
    }
}

static int64_t thousandth(int64_t number)
{
    return number == UNKNOWN ? UNKNOWN : number / 1000;
}

static void read_sensors(const char *pci_folder, struct meters *meters)
{
    AUTO_FREE char *pattern = xasprintf("%s/hwmon/hwmon*", pci_folder);
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0) {
        const char *folder = found.gl_pathv[0];
        /* The MI300 has no sensor at its edge, and gives its power only as it is this instant. */
        int64_t edge = sysfs_number(folder, "temp1_input");
        int64_t average = sysfs_number(folder, "power1_average");
        meters->temperature_c =
            thousandth(edge == UNKNOWN ? sysfs_number(folder, "temp2_input") : edge);
        meters->power_mw =
            thousandth(average == UNKNOWN ? sysfs_number(folder, "power1_input") : average);
        meters->power_limit_mw = thousandth(sysfs_number(folder, "power1_cap"));
    }
    globfree(&found);
}

static void read_load(const struct kfd_place *place, struct gpu *gpu)
{
    if (gpu->amd.partition != UNKNOWN)
        return;
    gpu->meters.gpu_percent = sysfs_number(place->pci_folder, "gpu_busy_percent");
    gpu->meters.memory_percent = sysfs_number(place->pci_folder, "mem_busy_percent");
    read_sensors(place->pci_folder, &gpu->meters);
}

static int64_t error_count(const char *text, const char *key)
{
    uint64_t count = 0;
    return kfd_property(text, key, &count) && count <= INT64_MAX ? (int64_t)count : UNKNOWN;
}

/* The counts are the board's, so its partitions share them. They are kept in `known`. */
static void recount_errors(const struct kfd_place *place, struct node *known, size_t index)
{
    struct gpu *gpu = &known->gpus[index];
    if (index && string_equal(gpu[-1].pci_bus_id, gpu->pci_bus_id)) {
        gpu->faults = gpu[-1].faults;
        return;
    }
    AUTO_FREE char *text = sysfs_text(place->pci_folder, "ras/umc_err_count");
    gpu->faults.ecc_corrected = error_count(text, "ce:");
    gpu->faults.ecc_uncorrected = error_count(text, "ue:");
}

struct node *amd_read(struct amd_enumerator *amd, const struct probe_request *request)
{
    const char *root = request->target.sysfs_root;
    progress_mark(amd->progress, STEP_DRIVER);
    kfd_refresh(&amd->topology, root);
    struct node *known = amd->topology.node, *node = node_copy(known);
    number_cards(node, &request->target);
    AUTO_FREE char *processes = xasprintf("%s/class/kfd/kfd/proc", root);
    AUTO_NUMBERS struct numbers pids = sysfs_list_numbers(processes);
    bool recounts = clock_steady_ms() >= amd->recount_at_ms;
    if (recounts)
        amd->recount_at_ms = clock_steady_ms() + ERRORS_RECOUNT_MS;

    for (size_t i = 0; i < node->gpu_count; i++) {
        struct gpu *gpu = &node->gpus[i];
        const struct kfd_place *place = &amd->topology.places[i];
        if (request->skipped >> i & 1 || gpu->health != HEALTH_HEALTHY)
            continue;
        progress_mark(amd->progress, (int)i);
        if (recounts)
            recount_errors(place, known, i);
        gpu->faults = known->gpus[i].faults;
        gpu->memory_used_mib = used_mib(place, gpu);
        free(TAKE(gpu->processes)); /* ARRAY_PUSH must make the list itself */
        read_processes(processes, &pids, string_equal(root, SYSFS_ROOT), place, gpu);
        if (request->needs.meters)
            read_load(place, gpu);
    }
    return node;
}
