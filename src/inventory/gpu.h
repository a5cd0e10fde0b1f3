/* gpu.h - a card's properties, and its state at the last scan.
 *
 * A card's identity is its UUID. Index, minor and bus id are separate facts, and none follows from
 * another. A number that is not known is UNKNOWN, and a string "". */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/units.h"
#include "inventory/faults.h"
#include "inventory/meters.h"

#define GPU_UUID_SIZE 96
#define GPU_NAME_SIZE 96
#define MIG_PROFILE_SIZE 32
#define HEALTH_REASON_SIZE 160
/* Begins the names of MPS's programs, and is as much of them as the kernel keeps. */
#define MPS_PROGRAM_PREFIX "nvidia-cuda-mps"

enum vendor { VENDOR_NVIDIA, VENDOR_AMD };

enum compute_mode {
    COMPUTE_MODE_UNKNOWN, /* in a request: leave the mode alone */
    COMPUTE_MODE_DEFAULT,
    COMPUTE_MODE_EXCLUSIVE_PROCESS,
    COMPUTE_MODE_EXCLUSIVE_THREAD,
    COMPUTE_MODE_PROHIBITED,
};

enum health { HEALTH_HEALTHY, HEALTH_UNHEALTHY, HEALTH_LOST, HEALTH_INACCESSIBLE, HEALTH_DRAINED };

enum mig_mode { MIG_UNSUPPORTED, MIG_DISABLED, MIG_ENABLED };

/* What the driver says must be done to a card. */
enum recovery_action {
    RECOVERY_UNKNOWN,
    RECOVERY_NONE,
    RECOVERY_RESET,
    RECOVERY_REBOOT,
    RECOVERY_DRAIN_P2P,
    RECOVERY_DRAIN_AND_RESET,
};

/* A card's membership of the fabric that NVSwitch makes. CUDA cannot start on one that is down. */
enum fabric_state { FABRIC_NONE, FABRIC_UP, FABRIC_STARTING, FABRIC_FAILED };

/* Compute instances of one GPU instance share its memory: never add up their `memory_mib`. */
struct mig_slice {
    char uuid[GPU_UUID_SIZE];
    char profile[MIG_PROFILE_SIZE]; /* 1g.10gb */
    int index, gpu_instance, compute_instance;
    int64_t memory_mib, memory_used_mib;
    int multiprocessors, gpu_slices, compute_slices;
    int copy_engines, decoders, encoders, jpeg_engines, ofa_engines;
    char fault[HEALTH_REASON_SIZE]; /* why its manager keeps this slice alone out of service, or ""
                                     */
};

struct gpu_process {
    int pid; /* as the driver reports it: perhaps of another pid namespace, so never signal it */
    char name[64]; /* the program, without its folder or arguments */
    int64_t memory_mib;
    bool computes, draws;               /* the kinds of context that it holds */
    int gpu_instance, compute_instance; /* UNKNOWN outside MIG */
    int64_t first_scan;                 /* the number of the daemon's scan that found it there */
};

struct amd_facts {
    char target[16];    /* what code is compiled for: gfx90a */
    int partition;      /* its number on its board, or UNKNOWN if it is the whole board */
    int ordinal;        /* in ROCm's numbering, or UNKNOWN if ROCm cannot open the card */
    bool named_by_rocm; /* ROCm knows the card by our UUID */
    bool integrated;    /* the GPU is part of a CPU */
};

struct gpu {
    char uuid[GPU_UUID_SIZE]; /* "" for a card that was never identified */
    char name[GPU_NAME_SIZE];
    char pci_bus_id[32]; /* 00000000:3B:00.0 */
    int64_t memory_mib;
    int64_t memory_reserved_mib; /* the part of that which the driver keeps */
    enum vendor vendor;
    int index, minor, numa_node;
    int pci_class; /* as sysfs has it: 0x030200 */
    int capability_major, capability_minor;
    bool unified_memory;      /* the card uses the host's memory */
    bool memory_is_numa_node; /* the kernel manages its memory, as on a GH200 */
    bool vgpu_guest;          /* a virtual GPU, seen from inside its virtual machine */
    char fabric_clique[56];   /* CLUSTER-UUID.CLIQUE, once the card has joined a fabric */
    struct amd_facts amd;

    enum health health;
    char health_reason[HEALTH_REASON_SIZE];
    int64_t health_since_ms; /* when the card was found not healthy */
    char health_jobs[64];    /* the ids of the jobs that its fault ended, split by commas */
    bool set_aside;          /* the card responds, but its manager keeps it out of service */
    bool hangs;              /* it, or its driver, has not answered in time */
    bool transient; /* it is unhealthy for a cause that may pass by itself, so requests wait */
    enum recovery_action recovery;
    enum fabric_state fabric;
    bool mps; /* NVIDIA's Multi-Process Service runs its clients */

    enum compute_mode compute_mode;
    int64_t memory_used_mib; /* less the driver's own reserve, where that is known */
    struct meters meters;
    struct faults faults;

    enum mig_mode mig_mode;
    struct mig_slice *slices;
    size_t slice_count;
    struct gpu_process *processes;
    size_t process_count;
};

/* Makes a healthy card of which nothing is known. */
void gpu_init(struct gpu *gpu);

/* Undoes the manager's health decisions, leaving the health that the scan found. */
void gpu_put_back(struct gpu *gpu);

/* Whether the card answered the last scan, whatever its manager then made of it. */
static inline bool gpu_answers(const struct gpu *gpu)
{
    return gpu->health == HEALTH_HEALTHY || gpu->set_aside;
}

/* Whether it is out of service only for now: a request that needs it waits, and is not refused. */
static inline bool gpu_is_awaited(const struct gpu *gpu)
{
    return gpu->health == HEALTH_DRAINED || gpu->transient;
}

/* Whether the driver says that nothing can go on running there. */
static inline bool gpu_needs_reset(const struct gpu *gpu)
{
    return gpu->recovery == RECOVERY_RESET || gpu->recovery == RECOVERY_REBOOT;
}

/* The advertised size of a card that reports `memory_mib`: the next usual size up, if the card
 * reports at most 8% less than that. Otherwise UNKNOWN. */
int64_t nominal_gib(int64_t memory_mib);

/* The names that JSON and flags use. An unknown mode or action, and no fabric, have NULL. */
const char *vendor_name(enum vendor vendor);
const char *compute_mode_name(enum compute_mode mode);
const char *health_name(enum health health);
const char *recovery_action_name(enum recovery_action action);
const char *fabric_state_name(enum fabric_state state);

/* COMPUTE_MODE_UNKNOWN if `name` is none of them. */
enum compute_mode compute_mode_from_name(const char *name);

/* NVIDIA's name for the architecture of this compute capability, such as "volta"; "" if unknown. */
const char *gpu_family(int major, int minor);
