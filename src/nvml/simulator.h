/* simulator.h - what the simulator exports beyond NVML: the facts that a real host keeps in /proc
 * and /sys. Their presence also tells the simulator from NVIDIA's library. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "nvml/abi.h"

/* A number that the machine file does not give is UNKNOWN. */
struct simulated_host {
    uint64_t edition; /* changes with every edit of the file */
    int64_t cpus, ram_mib;
    bool anyone_sets_modes;
    bool has_nvswitch;
    bool library_replaced; /* on the disk, by an upgrade */
    char machine_type[128];
    char problem[512]; /* why the file cannot be used, or "" */
};

#pragma GCC visibility push(default)

/* Reads the machine file. Until this is called again, the process's NVML calls answer from that
 * copy. Without it, each call checks the file itself. */
void gpulot_simulator_snapshot_v1(struct simulated_host *host);

/* Returns an enum nvml_status. */
int gpulot_simulator_slot_v1(struct nvml_device *device, int *numa_node, int *pci_class);

#pragma GCC visibility pop
