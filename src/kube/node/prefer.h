/* prefer.h - chooses devices for the kubelet's GetPreferredAllocation. Pure. */
#pragma once
#include "kube/device/device_list.h"

struct kube_choice {
    const char *resource;
    struct strings available, required;
    size_t size;
    bool pack_replicas;
};

/* Adds up to `size` ids to the empty `chosen`, the required ones first. If there are too few, the
 * kubelet picks the rest. `list` was made from `node`. */
void kube_prefer(const struct node *node, const struct kube_device_list *list,
                 const struct kube_choice *choice, struct strings *chosen);
