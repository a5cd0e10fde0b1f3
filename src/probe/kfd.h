/* kfd.h - AMD's cards and the links between them, from the topology that the kernel's compute
 * driver publishes in sysfs. None of it touches a card. `root` is /sys, or a copy of it. */
#pragma once
#include "inventory/node.h"

#define SYSFS_ROOT "/sys"
#define KFD_NODES "/class/kfd/kfd/topology/nodes"

/* Where one card's changing values are to be read. */
struct kfd_place {
    char *node_folder, *pci_folder;
    int64_t gpu_id; /* the driver's own name for it, or UNKNOWN */
};

/* Zero is an empty topology. */
struct kfd_topology {
    struct node *node; /* the static facts; each partition is a card */
    struct kfd_place places[NODE_MAX_GPUS];
    char *edition;
};

/* Rereads the topology if it has changed. `node` is always set, if only to carry an error. */
void kfd_refresh(struct kfd_topology *topology, const char *root);
void kfd_clear(struct kfd_topology *topology);

/* Finds `key` in lines of "key number", as in a `properties` file. `text` may be NULL. */
bool kfd_property(const char *text, const char *key, uint64_t *value);
