/* abi.h - NVML's constants and structures that the probe and the simulator use, declared here so
 * that a build needs no CUDA. tests/peers compares each with NVIDIA's header. */
#pragma once
#include <stdint.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_INSUFFICIENT_POWER = 8,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_TIMEOUT = 10,
    NVML_ERROR_IRQ_ISSUE = 11,
    NVML_ERROR_LIBRARY_NOT_FOUND = 12,
    NVML_ERROR_FUNCTION_NOT_FOUND = 13,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_RESET_REQUIRED = 16,
    NVML_ERROR_OPERATING_SYSTEM = 17,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    NVML_ERROR_IN_USE = 19,
    NVML_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
    NVML_ERROR_DEPRECATED = 26,
    NVML_ERROR_GPU_NOT_FOUND = 28,
    NVML_ERROR_UNKNOWN = 999,
};

enum nvml_compute_mode {
    NVML_COMPUTEMODE_DEFAULT = 0,
    NVML_COMPUTEMODE_EXCLUSIVE_THREAD = 1,
    NVML_COMPUTEMODE_PROHIBITED = 2,
    NVML_COMPUTEMODE_EXCLUSIVE_PROCESS = 3,
};

enum nvml_recovery_action {
    NVML_GPU_RECOVERY_ACTION_NONE = 0,
    NVML_GPU_RECOVERY_ACTION_GPU_RESET = 1,
    NVML_GPU_RECOVERY_ACTION_NODE_REBOOT = 2,
    NVML_GPU_RECOVERY_ACTION_DRAIN_P2P = 3,
    NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET = 4,
};

enum nvml_topology {
    NVML_TOPOLOGY_INTERNAL = 0,
    NVML_TOPOLOGY_SINGLE = 10,
    NVML_TOPOLOGY_MULTIPLE = 20,
    NVML_TOPOLOGY_HOSTBRIDGE = 30,
    NVML_TOPOLOGY_NODE = 40,
    NVML_TOPOLOGY_SYSTEM = 50,
};

enum {
    NVML_DEVICE_MIG_DISABLE = 0,
    NVML_DEVICE_MIG_ENABLE = 1,
    NVML_NVLINK_DEVICE_TYPE_GPU = 0,
    NVML_NVLINK_DEVICE_TYPE_SWITCH = 2,
    NVML_P2P_CAPS_INDEX_NVLINK = 2,
    NVML_P2P_STATUS_OK = 0,
    NVML_P2P_STATUS_NOT_SUPPORTED = 5,
    NVML_GPU_VIRTUALIZATION_MODE_NONE = 0,
    NVML_GPU_VIRTUALIZATION_MODE_VGPU = 2,
    NVML_GPU_FABRIC_STATE_NOT_SUPPORTED = 0,
    NVML_GPU_FABRIC_STATE_NOT_STARTED = 1,
    NVML_GPU_FABRIC_STATE_IN_PROGRESS = 2,
    NVML_GPU_FABRIC_STATE_COMPLETED = 3,
    NVML_GPU_FABRIC_HEALTH_SUMMARY_NOT_SUPPORTED = 0,
    NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY = 1,
    NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY = 2,
    NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY = 3,
    NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY = 4,
    NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_ROUTE_UNHEALTHY = 3,
    NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE = 1,
    NVML_FI_DEV_GET_GPU_RECOVERY_ACTION = 230,
    NVML_VALUE_TYPE_UNSIGNED_INT = 1,
    NVML_TEMPERATURE_GPU = 0,
    NVML_CLOCK_GRAPHICS = 0,
    NVML_CLOCK_SM = 1,
    NVML_CLOCK_MEM = 2,
    NVML_MEMORY_ERROR_TYPE_CORRECTED = 0,
    NVML_MEMORY_ERROR_TYPE_UNCORRECTED = 1,
    NVML_VOLATILE_ECC = 0,
    NVML_MEMORY_LOCATION_L1_CACHE = 0,
    NVML_MEMORY_LOCATION_L2_CACHE = 1,
    NVML_MEMORY_LOCATION_DRAM = 2,
};

#define NVML_MOST_LINKS 36 /* the newest drivers' limit; older ones have 18 */
#define NVML_NO_INSTANCE UINT32_MAX
#define NVML_UNKNOWN_BYTES UINT64_MAX
#define NVML_EVENT_XID UINT64_C(0x8)

/* What a link reports for its far end when that is a switch that the host cannot see. */
#define NVML_HIDDEN_SWITCH_BUS_ID "FFFFFFFF:FF:FF.0"

/* The first field of a versioned structure. */
#define NVML_VERSION_OF(type, version) ((uint32_t)sizeof(type) | (uint32_t)(version) << 24)

struct nvml_device;    /* a card or a MIG slice */
struct nvml_event_set; /* the events that one caller waits for */

struct nvml_pci {
    char short_bus_id[16];
    uint32_t domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

/* Here the driver's own reserve counts as used. */
struct nvml_memory {
    uint64_t total_bytes, free_bytes, used_bytes;
};

struct nvml_bar1 {
    uint64_t total_bytes, free_bytes, used_bytes;
};

struct nvml_memory_v2 {
    uint32_t version;
    uint64_t total_bytes, reserved_bytes, free_bytes, used_bytes;
};

struct nvml_process_v1 {
    uint32_t pid;
    uint64_t used_bytes;
};

struct nvml_process {
    uint32_t pid;
    uint64_t used_bytes;
    uint32_t gpu_instance, compute_instance;
};

struct nvml_attributes {
    uint32_t multiprocessors, copy_engines, decoders, encoders, jpeg_engines, ofa_engines;
    uint32_t gpu_slices, compute_slices;
    uint64_t memory_mib;
};

struct nvml_fabric {
    uint8_t cluster_uuid[16];
    uint32_t status, clique;
    uint8_t state;
};

struct nvml_fabric_v2 {
    uint32_t version;
    uint8_t cluster_uuid[16];
    uint32_t status, clique;
    uint8_t state;
    uint32_t health_mask;
};

struct nvml_fabric_v3 {
    uint32_t version;
    uint8_t cluster_uuid[16];
    uint32_t status, clique;
    uint8_t state;
    uint32_t health_mask;
    uint8_t health_summary;
};

struct nvml_field {
    uint32_t id, scope;
    int64_t time_us, latency_us;
    uint32_t type, status;
    union {
        uint32_t u32;
        uint64_t u64;
    } value;
};

struct nvml_utilization {
    uint32_t gpu_percent, memory_percent;
};

struct nvml_temperature {
    uint32_t version, sensor;
    int32_t celsius;
};

struct nvml_event {
    struct nvml_device *device;
    uint64_t type, xid;
    uint32_t gpu_instance, compute_instance;
};
