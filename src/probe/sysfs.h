/* sysfs.h - what the kernel knows of a real host. Nothing here waits on a GPU driver. `root` is put
 * before every path: "" for this host, or a folder that holds a copy. */
#pragma once
#include "base/strings.h"
#include "inventory/node.h"

struct host_facts {
    int64_t cpu_milli, ram_mib; /* what this process may use: its affinity and cgroups count */
    char machine_type[128];
    int nvidia_pci_count; /* display and 3D controllers, whether or not a driver has them */
    bool in_container;
};

void sysfs_read_host(const char *root, struct host_facts *facts);

bool sysfs_has_nvswitch(const char *root);

struct pci_slot {
    int numa_node, pci_class;
};

/* `bus_id` is spelt as NVML spells it. */
struct pci_slot sysfs_read_slot(const char *root, const char *bus_id);

/* The root complex above the card, such as pci0000:3a; or NULL. The caller frees it. */
char *sysfs_pci_root(const char *root, const char *bus_id);

/* The rest read any file or folder of the kernel's. */

/* Trimmed, or NULL. The caller frees it. */
char *sysfs_text(const char *folder, const char *name);

/* UNKNOWN unless the file begins with a non-negative number. sysfs_mib converts bytes to MiB. */
int64_t sysfs_number(const char *folder, const char *name);
int64_t sysfs_mib(const char *folder, const char *name);

struct numbers {
    int64_t *items;
    size_t count;
};

/* The entries whose names are numbers, in rising order. None if the folder cannot be read. */
struct numbers sysfs_list_numbers(const char *folder);
void numbers_clear(struct numbers *numbers);
#define AUTO_NUMBERS AUTO(numbers_clear)
