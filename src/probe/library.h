/* library.h - NVML, or the simulator, loaded at run time. */
#pragma once

#include "base/error.h"
#include "nvml/calls.h"
#include "nvml/simulator.h"
#include <sys/stat.h>

/* One list of a card's processes, in each form that the library has. */
struct process_list {
    nvml_processes_fn *read_v3, *read_v2;
    nvml_processes_v1_fn *read_v1;
};

/* Only `shutdown`, `uuid` and one version each of `init`, `count` and `handle` are sure to be
 * there. Call the others through LIBRARY_CALL or LIBRARY_CALL_EITHER. */
struct library {
    __typeof__(nvmlInit_v2) *init, *init_v1;
    __typeof__(nvmlShutdown) *shutdown;
    __typeof__(nvmlDeviceGetCount_v2) *count, *count_v1;
    __typeof__(nvmlDeviceGetHandleByIndex_v2) *handle, *handle_v1;
    __typeof__(nvmlDeviceGetUUID) *uuid;

    __typeof__(nvmlSystemGetDriverVersion) *driver_version;
    __typeof__(nvmlSystemGetCudaDriverVersion_v2) *cuda_version, *cuda_version_v1;
    __typeof__(nvmlSystemGetProcessName) *process_name;
    __typeof__(nvmlDeviceGetName) *name;
    __typeof__(nvmlDeviceGetMinorNumber) *minor;
    __typeof__(nvmlDeviceGetPciInfo_v3) *pci;
    __typeof__(nvmlDeviceGetPciInfo_v2) *pci_v2, *pci_v1;
    __typeof__(nvmlDeviceGetCudaComputeCapability) *capability;
    __typeof__(nvmlDeviceGetVirtualizationMode) *virtualization;
    __typeof__(nvmlDeviceGetNumaNodeId) *memory_node;
    __typeof__(nvmlDeviceGetMemoryInfo_v2) *memory;
    __typeof__(nvmlDeviceGetMemoryInfo) *memory_v1;
    __typeof__(nvmlDeviceGetComputeMode) *mode;
    __typeof__(nvmlDeviceSetComputeMode) *set_mode;
    struct process_list compute_processes, graphics_processes, mps_processes;

    __typeof__(nvmlDeviceGetMigMode) *mig_mode;
    __typeof__(nvmlDeviceGetMaxMigDeviceCount) *slice_slots;
    __typeof__(nvmlDeviceGetMigDeviceHandleByIndex) *slice_handle;
    __typeof__(nvmlDeviceGetGpuInstanceId) *gpu_instance;
    __typeof__(nvmlDeviceGetComputeInstanceId) *compute_instance;
    __typeof__(nvmlDeviceGetAttributes_v2) *attributes;

    __typeof__(nvmlDeviceGetTopologyCommonAncestor) *common_ancestor;
    __typeof__(nvmlDeviceGetP2PStatus) *p2p_status;
    __typeof__(nvmlDeviceGetNvLinkState) *lane_state;
    __typeof__(nvmlDeviceGetNvLinkRemoteDeviceType) *lane_type;
    __typeof__(nvmlDeviceGetNvLinkRemotePciInfo_v2) *lane_pci, *lane_pci_v1;
    __typeof__(nvmlDeviceGetGpuFabricInfoV) *fabric;
    __typeof__(nvmlDeviceGetGpuFabricInfo) *fabric_v1;

    __typeof__(nvmlDeviceGetUtilizationRates) *utilization;
    __typeof__(nvmlDeviceGetEncoderUtilization) *encoder_utilization;
    __typeof__(nvmlDeviceGetDecoderUtilization) *decoder_utilization;
    __typeof__(nvmlDeviceGetTemperatureV) *temperature;
    __typeof__(nvmlDeviceGetTemperature) *temperature_v1;
    __typeof__(nvmlDeviceGetPowerUsage) *power;
    __typeof__(nvmlDeviceGetEnforcedPowerLimit) *power_limit;
    __typeof__(nvmlDeviceGetBAR1MemoryInfo) *bar1;
    __typeof__(nvmlDeviceGetMemoryErrorCounter) *error_count;
    __typeof__(nvmlDeviceGetClockInfo) *clock;
    __typeof__(nvmlDeviceGetMaxClockInfo) *max_clock;
    __typeof__(nvmlDeviceGetMaxPcieLinkGeneration) *pcie_generation;
    __typeof__(nvmlDeviceGetMaxPcieLinkWidth) *pcie_lanes;
    __typeof__(nvmlDeviceGetDisplayMode) *display;
    __typeof__(nvmlDeviceGetPersistenceMode) *persistence;

    __typeof__(nvmlEventSetCreate) *events_new;
    __typeof__(nvmlEventSetFree) *events_free;
    __typeof__(nvmlDeviceRegisterEvents) *events_register;
    __typeof__(nvmlEventSetWait_v2) *events_wait, *events_wait_v1;
    __typeof__(nvmlDeviceGetTotalEccErrors) *ecc_total;
    __typeof__(nvmlDeviceGetRemappedRows) *remapped_rows;
    __typeof__(nvmlDeviceGetRetiredPagesPendingStatus) *retirement_pending;
    __typeof__(nvmlDeviceGetFieldValues) *fields;

    /* Both are set if this is the simulator, and neither if not. */
    __typeof__(gpulot_simulator_snapshot_v1) *refresh;
    __typeof__(gpulot_simulator_slot_v1) *slot;

    const char *path; /* by which it was found */
    struct stat file; /* what that was when it was loaded */
};

/* Gives the call's status, which for a function that the library lacks is "not found". */
#define LIBRARY_CALL(function, ...) \
    ((function) ? (function)(__VA_ARGS__) : (int)NVML_ERROR_FUNCTION_NOT_FOUND)

/* Whether a status means that an older version of the call may yet work. */
static inline bool library_lacks(int status)
{
    return status == NVML_ERROR_FUNCTION_NOT_FOUND || status == NVML_ERROR_NOT_SUPPORTED ||
           status == NVML_ERROR_ARGUMENT_VERSION_MISMATCH || status == NVML_ERROR_DEPRECATED;
}

/* Calls the newer of two functions of one signature, and the older if the library lacks that. */
#define LIBRARY_CALL_EITHER(newer, older, ...)                              \
    __extension__({                                                         \
        int status_ = LIBRARY_CALL(newer, __VA_ARGS__);                     \
        library_lacks(status_) && (older) ? (older)(__VA_ARGS__) : status_; \
    })

/* Loads the simulator that was installed with this program, or else the NVML below the
 * driver's root, or whichever the dynamic loader finds. It stays for the life of the process. Fails
 * with ERROR_NOT_FOUND if the host has no NVML, and leaves *library alone on any failure. */
MUST_USE int library_load(struct library *library, bool simulated, struct error *err);

/* Whether an upgrade has replaced or removed its file. A process keeps the library that it loaded,
 * and that goes on working while every new process fails. */
bool library_was_replaced(const struct library *library);
