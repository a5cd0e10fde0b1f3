#include "probe/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "probe/probe.h"

#define SIMULATOR_MARK "gpulot_simulator_snapshot_v1"

static void *open_simulator(struct error *err)
{
    /* Installed, in the build folder, and in a folder of copied binaries. */
    static const char *const places[] = {"../lib/gpulot/" NVML_LIBRARY, "../lib/" NVML_LIBRARY,
                                         NVML_LIBRARY};
    AUTO_TEXT struct text tried = {0};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        AUTO_FREE char *beside = path_beside_program(places[i]);
        AUTO_FREE char *path = path_absolute(beside);
        text_separate(&tried, "; ");
        if (access(path, F_OK) < 0) {
            text_addf(&tried, "%s is absent", path);
            continue;
        }
        void *handle = dlopen(path, RTLD_NOW);
        if (!handle) {
            text_add(&tried, dlerror());
            continue;
        }
        if (dlsym(handle, SIMULATOR_MARK))
            return handle;
        text_addf(&tried, "%s is another library", path);
        dlclose(handle);
    }
    error_set(err, ERROR_SYSTEM, "the simulator is not installed: %s", text_get(&tried));
    return NULL;
}

/* NULL unless the library is below the driver's root. The caller frees it. */
static char *find_below_driver_root(void)
{
    static const char *const folders[] = {
        "usr/lib64", "usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib",
        "lib64",     "lib/x86_64-linux-gnu",     "lib/aarch64-linux-gnu",     "lib"};
    const char *root = getenv(DRIVER_ROOT_VARIABLE);
    for (size_t i = 0; root && *root && i < ARRAY_LEN(folders); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s/" NVML_LIBRARY, root, folders[i]);
        if (access(path, F_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

static void *open_driver(struct error *err)
{
    AUTO_FREE char *path = find_below_driver_root();
    void *handle = dlopen(path ? path : NVML_LIBRARY, RTLD_LAZY);
    if (handle)
        return handle;
    const char *cause = dlerror();
    if (string_starts(cause, NVML_LIBRARY ": cannot open"))
        error_set(err, ERROR_NOT_FOUND, "no NVIDIA driver is installed (there is no %s)",
                  NVML_LIBRARY);
    else
        error_set(err, ERROR_SYSTEM, "NVIDIA's library cannot be loaded: %s", cause);
    return NULL;
}

static struct process_list find_process_list(void *handle, const char *v1)
{
    AUTO_FREE char *v2 = xasprintf("%s_v2", v1);
    AUTO_FREE char *v3 = xasprintf("%s_v3", v1);
    return (struct process_list){dlsym(handle, v3), dlsym(handle, v2), dlsym(handle, v1)};
}

static struct library find_functions(void *handle)
{
    return (struct library){
        .init = dlsym(handle, "nvmlInit_v2"),
        .init_v1 = dlsym(handle, "nvmlInit"),
        .shutdown = dlsym(handle, "nvmlShutdown"),
        .count = dlsym(handle, "nvmlDeviceGetCount_v2"),
        .count_v1 = dlsym(handle, "nvmlDeviceGetCount"),
        .handle = dlsym(handle, "nvmlDeviceGetHandleByIndex_v2"),
        .handle_v1 = dlsym(handle, "nvmlDeviceGetHandleByIndex"),
        .uuid = dlsym(handle, "nvmlDeviceGetUUID"),

        .driver_version = dlsym(handle, "nvmlSystemGetDriverVersion"),
        .cuda_version = dlsym(handle, "nvmlSystemGetCudaDriverVersion_v2"),
        .cuda_version_v1 = dlsym(handle, "nvmlSystemGetCudaDriverVersion"),
        .process_name = dlsym(handle, "nvmlSystemGetProcessName"),
        .name = dlsym(handle, "nvmlDeviceGetName"),
        .minor = dlsym(handle, "nvmlDeviceGetMinorNumber"),
        .pci = dlsym(handle, "nvmlDeviceGetPciInfo_v3"),
        .pci_v2 = dlsym(handle, "nvmlDeviceGetPciInfo_v2"),
        .pci_v1 = dlsym(handle, "nvmlDeviceGetPciInfo"),
        .capability = dlsym(handle, "nvmlDeviceGetCudaComputeCapability"),
        .virtualization = dlsym(handle, "nvmlDeviceGetVirtualizationMode"),
        .memory_node = dlsym(handle, "nvmlDeviceGetNumaNodeId"),
        .memory = dlsym(handle, "nvmlDeviceGetMemoryInfo_v2"),
        .memory_v1 = dlsym(handle, "nvmlDeviceGetMemoryInfo"),
        .mode = dlsym(handle, "nvmlDeviceGetComputeMode"),
        .set_mode = dlsym(handle, "nvmlDeviceSetComputeMode"),
        .compute_processes = find_process_list(handle, "nvmlDeviceGetComputeRunningProcesses"),
        .graphics_processes = find_process_list(handle, "nvmlDeviceGetGraphicsRunningProcesses"),
        .mps_processes = find_process_list(handle, "nvmlDeviceGetMPSComputeRunningProcesses"),

        .mig_mode = dlsym(handle, "nvmlDeviceGetMigMode"),
        .slice_slots = dlsym(handle, "nvmlDeviceGetMaxMigDeviceCount"),
        .slice_handle = dlsym(handle, "nvmlDeviceGetMigDeviceHandleByIndex"),
        .gpu_instance = dlsym(handle, "nvmlDeviceGetGpuInstanceId"),
        .compute_instance = dlsym(handle, "nvmlDeviceGetComputeInstanceId"),
        .attributes = dlsym(handle, "nvmlDeviceGetAttributes_v2"),

        .common_ancestor = dlsym(handle, "nvmlDeviceGetTopologyCommonAncestor"),
        .p2p_status = dlsym(handle, "nvmlDeviceGetP2PStatus"),
        .lane_state = dlsym(handle, "nvmlDeviceGetNvLinkState"),
        .lane_type = dlsym(handle, "nvmlDeviceGetNvLinkRemoteDeviceType"),
        .lane_pci = dlsym(handle, "nvmlDeviceGetNvLinkRemotePciInfo_v2"),
        .lane_pci_v1 = dlsym(handle, "nvmlDeviceGetNvLinkRemotePciInfo"),
        .fabric = dlsym(handle, "nvmlDeviceGetGpuFabricInfoV"),
        .fabric_v1 = dlsym(handle, "nvmlDeviceGetGpuFabricInfo"),

        .utilization = dlsym(handle, "nvmlDeviceGetUtilizationRates"),
        .encoder_utilization = dlsym(handle, "nvmlDeviceGetEncoderUtilization"),
        .decoder_utilization = dlsym(handle, "nvmlDeviceGetDecoderUtilization"),
        .temperature = dlsym(handle, "nvmlDeviceGetTemperatureV"),
        .temperature_v1 = dlsym(handle, "nvmlDeviceGetTemperature"),
        .power = dlsym(handle, "nvmlDeviceGetPowerUsage"),
        .power_limit = dlsym(handle, "nvmlDeviceGetEnforcedPowerLimit"),
        .bar1 = dlsym(handle, "nvmlDeviceGetBAR1MemoryInfo"),
        .error_count = dlsym(handle, "nvmlDeviceGetMemoryErrorCounter"),
        .clock = dlsym(handle, "nvmlDeviceGetClockInfo"),
        .max_clock = dlsym(handle, "nvmlDeviceGetMaxClockInfo"),
        .pcie_generation = dlsym(handle, "nvmlDeviceGetMaxPcieLinkGeneration"),
        .pcie_lanes = dlsym(handle, "nvmlDeviceGetMaxPcieLinkWidth"),
        .display = dlsym(handle, "nvmlDeviceGetDisplayMode"),
        .persistence = dlsym(handle, "nvmlDeviceGetPersistenceMode"),

        .events_new = dlsym(handle, "nvmlEventSetCreate"),
        .events_free = dlsym(handle, "nvmlEventSetFree"),
        .events_register = dlsym(handle, "nvmlDeviceRegisterEvents"),
        .events_wait = dlsym(handle, "nvmlEventSetWait_v2"),
        .events_wait_v1 = dlsym(handle, "nvmlEventSetWait"),
        .ecc_total = dlsym(handle, "nvmlDeviceGetTotalEccErrors"),
        .remapped_rows = dlsym(handle, "nvmlDeviceGetRemappedRows"),
        .retirement_pending = dlsym(handle, "nvmlDeviceGetRetiredPagesPendingStatus"),
        .fields = dlsym(handle, "nvmlDeviceGetFieldValues"),
    };
}

static const char *missing_function(const struct library *library)
{
    if (!library->init && !library->init_v1)
        return "nvmlInit_v2";
    if (!library->shutdown)
        return "nvmlShutdown";
    if (!library->count && !library->count_v1)
        return "nvmlDeviceGetCount_v2";
    if (!library->handle && !library->handle_v1)
        return "nvmlDeviceGetHandleByIndex_v2";
    return library->uuid ? NULL : "nvmlDeviceGetUUID";
}

int library_load(struct library *library, bool simulated, struct error *err)
{
    void *handle = simulated ? open_simulator(err) : open_driver(err);
    if (!handle)
        return -1;
    struct library found = find_functions(handle);
    const char *missing = missing_function(&found);
    if (missing) {
        dlclose(handle);
        return error_set(err, ERROR_SYSTEM, "%s lacks %s", NVML_LIBRARY, missing);
    }
    if (simulated) {
        found.refresh = dlsym(handle, SIMULATOR_MARK);
        found.slot = dlsym(handle, "gpulot_simulator_slot_v1");
    }
    struct link_map *loaded = NULL;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0 && stat(loaded->l_name, &found.file) == 0)
        found.path = loaded->l_name;
    *library = found;
    return 0;
}

bool library_was_replaced(const struct library *library)
{
    struct stat now;
    if (!library->path)
        return false;
    if (stat(library->path, &now) < 0)
        return errno == ENOENT;
    return now.st_dev != library->file.st_dev || now.st_ino != library->file.st_ino ||
           now.st_size != library->file.st_size || now.st_mtime != library->file.st_mtime;
}
