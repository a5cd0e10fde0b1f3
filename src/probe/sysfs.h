/* sysfs.h - what the kernel knows of a real host. None of it waits on a GPU driver.
 *
 * `root` is put before every path: "" for this host, or a folder that holds a copy. */
#pragma once
#include "inventory/node.h"

struct host_facts {
    int64_t cpu_milli, ram_mib; /* what this process may use: its affinity and cgroups count */
    char machine_type[128];
    int nvidia_pci_count; /* display and 3D controllers, whether or not a driver has them */
};

void sysfs_read_host(const char *root, struct host_facts *facts);

struct pci_slot {
    int numa_node, pci_class;
};

/* `bus_id` is spelt as NVML spells it. */
struct pci_slot sysfs_read_slot(const char *root, const char *bus_id);
