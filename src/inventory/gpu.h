/* gpu.h - what a card is, and what it was doing when last read.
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

/* Compute instances of one GPU instance share its memory: never add up their `memory_mib`. */
struct mig_slice {
    char uuid[GPU_UUID_SIZE];
    char profile[MIG_PROFILE_SIZE]; /* 1g.10gb */
    int index, gpu_instance, compute_instance;
    int64_t memory_mib, memory_used_mib;
    int multiprocessors, gpu_slices, compute_slices;
    int copy_engines, decoders, encoders, jpeg_engines, ofa_engines;
};

struct gpu_process {
    int pid; /* as the driver reports it: perhaps of another pid namespace, so never signal it */
    char name[64]; /* the program, without its folder or arguments */
    int64_t memory_mib;
    bool computes, draws;               /* the kinds of context that it holds */
    int gpu_instance, compute_instance; /* UNKNOWN outside MIG */
};

struct amd_facts {
    char target[16];    /* what code is compiled for: gfx90a */
    int partition;      /* its number on its board, or UNKNOWN if it is the whole board */
    int ordinal;        /* as ROCm counts on this host, or UNKNOWN if it cannot open it */
    bool named_by_rocm; /* ROCm knows it by our UUID */
    bool integrated;    /* it is a processor's graphics */
};

struct gpu {
    char uuid[GPU_UUID_SIZE]; /* "" for a card that was never identified */
    char name[GPU_NAME_SIZE];
    char pci_bus_id[32]; /* 00000000:3B:00.0 */
    int64_t memory_mib;
    enum vendor vendor;
    int index, minor, numa_node;
    int pci_class; /* as sysfs has it: 0x030200 */
    int capability_major, capability_minor;
    bool unified_memory;    /* it has none of its own, and uses the host's */
    bool vgpu_guest;        /* a virtual GPU, seen from inside its virtual machine */
    char fabric_clique[56]; /* CLUSTER-UUID.CLIQUE, once the card has joined a fabric */
    struct amd_facts amd;

    enum health health;
    char health_reason[160];
    int64_t health_since_ms; /* when its manager found it so, unless it is healthy */
    char health_jobs[64];    /* the ids of the jobs that its failure has cost, split by commas */
    bool set_aside;          /* it answers well, and its manager keeps it out of service */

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

/* Takes back all that its manager has judged, and leaves its health as it was read. */
void gpu_put_back(struct gpu *gpu);

/* The size that a card reporting `memory_mib` is sold as: the next in a list of usual sizes, if it
 * reports at most 8% less. Otherwise UNKNOWN. */
int64_t nominal_gib(int64_t memory_mib);

/* The names that JSON and flags use. An unknown mode has NULL. */
const char *vendor_name(enum vendor vendor);
const char *compute_mode_name(enum compute_mode mode);
const char *health_name(enum health health);

/* COMPUTE_MODE_UNKNOWN if `name` is none of them. */
enum compute_mode compute_mode_from_name(const char *name);
