/* attributes.h - a card or MIG slice as DRA's attributes and capacities, under NVIDIA's names.
 * Pure.
 *
 * A selector that reads an absent attribute is an error for its claim, so every device has them
 * all. */
#pragma once
#include "kube/device/device_list.h"

/* `pci_root` is as the kernel names it, or NULL if it does not tell. `type` and `sharing` are the
 * caller's to add. */
json_t *kube_dra_attributes(const struct node *node, const struct kube_unit *unit,
                            const char *pci_root);

/* Of the unit as a whole. */
json_t *kube_dra_capacity(const struct node *node, const struct kube_unit *unit);

/* The place in `node` of the first card that NVLink leads to from this one, or its own. */
size_t kube_dra_nvlink_group(const struct node *node, const struct gpu *gpu);
