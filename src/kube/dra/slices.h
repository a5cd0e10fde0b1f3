/* slices.h - the devices of this node's ResourceSlices. Pure.
 *
 * kube-scheduler takes the first device that fits, so their order is our only say in placement:
 * cards that are only whole come before shared ones, small before large, and linked cards together.
 * A unit with a fault is left out. */
#pragma once
#include "kube/device/device_list.h"

#define KUBE_DRA_SLOT_MARK "-slot-"

/* What the cluster can do. */
struct kube_dra_features {
    bool consumable_capacity;
    /* With that, 1.34's allocator checks a request's Nth device against the slice's Nth as well,
     * and crashes if there is none. Devices that fit anything, and that no class selects, go first.
     */
    bool needs_padding;
};

/* An array of slices, each an array of devices. There is always one. `pci_roots` has the kernel's
 * name for each card's root complex, by UUID, where it has one. */
json_t *kube_dra_slices(const struct node *node, const struct kube_device_list *list,
                        const json_t *pci_roots, struct kube_dra_features features);

/* The unit of the device with this name, or NULL. Sets *is_slot if it is one of its fixed slots. */
const struct kube_unit *kube_dra_find_device(const struct kube_device_list *list, const char *name,
                                             bool *is_slot);
