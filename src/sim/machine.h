/* machine.h - a simulated host, as its file describes it. docs/simulator.md gives the formats. A
 * number that the file does not give is UNKNOWN, and a string "". */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "nvml/abi.h"

#define MACHINE_MAX_BYTES (16 << 20)
#define MACHINE_MAX_CARDS 64
#define CARD_MAX_SLICES 16
#define CARD_MAX_PROCESSES 4096
#define CARD_MAX_XIDS 16
#define MACHINE_MAX_UNSUPPORTED_CALLS 32
#define SIM_STRING_SIZE 96

/* In a card's `lanes`, where otherwise a peer's index stands. */
#define LANE_TO_SWITCH (-1)

enum driver_fault {
    DRIVER_FAULT_NONE,
    DRIVER_FAULT_ABSENT,
    DRIVER_FAULT_MISMATCH,
    DRIVER_FAULT_HANG
};

enum card_fault {
    CARD_FAULT_NONE,
    CARD_FAULT_LOST,
    CARD_FAULT_HANG,
    CARD_FAULT_NO_PERMISSION,
    CARD_FAULT_RESET_REQUIRED,
    CARD_FAULT_CRASH,
};

enum sim_mig { SIM_MIG_UNSUPPORTED, SIM_MIG_OFF, SIM_MIG_ON };

/* The lists that a process appears in; a set of bits. */
enum sim_context { CONTEXT_COMPUTE = 1, CONTEXT_GRAPHICS = 2, CONTEXT_MPS = 4 };

struct sim_process {
    int64_t pid, memory_mib, gpu_instance, compute_instance;
    unsigned contexts;
    char name[256];
};

struct sim_xid {
    int64_t xid, gpu_instance, compute_instance;
};

struct sim_slice {
    char uuid[SIM_STRING_SIZE], profile[32];
    int64_t index, gpu_instance, compute_instance, memory_used_mib;
    struct nvml_attributes attributes;
};

struct sim_card {
    char uuid[SIM_STRING_SIZE], name[SIM_STRING_SIZE];
    struct nvml_pci pci;
    int64_t minor, numa_node, pcie_switch, pci_class;
    int64_t capability; /* major * 1000 + minor * 10, as CUDA's versions are written */
    int64_t memory_mib, memory_reserved_mib, memory_used_mib;
    int64_t file_mode; /* an enum nvml_compute_mode */
    int64_t mode;      /* the same, unless a process has set another */
    int64_t temperature_c, fan_percent, power_mw, power_limit_mw;
    int64_t gpu_percent, memory_percent, encoder_percent, decoder_percent;
    int64_t bar1_mib, bar1_used_mib, memory_corrections;
    int64_t ecc_uncorrected;
    int64_t remap_pending, remap_failed, retirement_pending; /* 0 or 1 */
    int64_t recovery_action;                                 /* an enum nvml_recovery_action */
    int64_t sm_clock_mhz, memory_clock_mhz;
    int64_t max_core_clock_mhz, max_memory_clock_mhz, pcie_generation, pcie_lanes;
    int64_t display_mode, persistence_mode; /* 0 or 1 */
    bool vgpu_guest;
    bool memory_is_numa_node;
    struct nvml_fabric fabric;
    uint8_t fabric_health; /* NVML's summary */
    enum card_fault fault;
    enum sim_mig mig;

    int lanes[NVML_MOST_LINKS];
    size_t lane_count;
    struct sim_xid xids[CARD_MAX_XIDS];
    size_t xid_count;
    struct sim_slice *slices;
    size_t slice_count;
    struct sim_process *processes;
    size_t process_count;
};

/* How long a call takes. */
struct sim_latency {
    int64_t process_list_us, other_us;
};

struct machine {
    char driver_version[80], machine_type[128];
    int64_t cuda_version; /* major * 1000 + minor * 10 */
    int64_t cpus, ram_mib;
    bool anyone_sets_modes;
    enum driver_fault fault;
    struct sim_latency latency;
    char call_log[256];
    char unsupported_calls[MACHINE_MAX_UNSUPPORTED_CALLS][SIM_STRING_SIZE];
    size_t unsupported_call_count;
    struct sim_card *cards;
    size_t card_count;
};

/* Reads a machine file or the output of `nvidia-smi -q -x`, whichever `bytes` is, in any encoding
 * that text_file_decode takes and with any lines of a terminal around it. An error names the line
 * or the card. */
struct machine *machine_parse(const struct text *bytes, struct error *err);
void machine_free(struct machine *machine);
