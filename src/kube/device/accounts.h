/* accounts.h - records the shares that this node has granted, and admits new ones. Pure.
 *
 * A pod's author can write any annotation at any time, so a grant is checked once and then kept
 * here. Accounts have the same form in memory and on disk, keyed by the pod's UID:
 *
 *     {"UID": {"pod": "NAMESPACE/NAME", "assignment": TEXT, "served": ASKS, "ids": [...],
 *              "loads": [{"uuid", "memory_mib", "cores", "slots"}]}}
 *
 * A pod that was refused has only "pod" and "refused". */
#pragma once
#include "kube/device/device_list.h"
#include "kube/device/pods.h"

/* The node's pods and their devices at the time of one Allocate. */
struct kube_node_view {
    const char *node_name;
    json_t *pod_resources;
    struct kube_pods pods;
};

/* Finds the container that an Allocate of `ids` is for, checks and records its pod's grant, and
 * fills the empty `shares` with that container's shares. Closes the accounts of pods that have
 * gone. Fails with ERROR_BUSY if the container cannot be identified yet. */
MUST_USE int kube_accounts_admit(json_t *accounts, const struct kube_node_view *view,
                                 const struct kube_device_list *list, const char *resource,
                                 const struct strings *ids, struct kube_assignment *shares,
                                 struct error *err);

/* Opens an account for each running pod that lacks one, and returns whether any did. */
bool kube_accounts_rebuild(json_t *accounts, const struct kube_pods *pods,
                           const struct kube_device_list *list);

/* Fails if the kubelet gave the slot `id` to a pod other than the one that it was admitted for. */
MUST_USE int kube_accounts_confirm(json_t *accounts, json_t *pod_resources, const char *resource,
                                   const char *id, struct error *err);

/* Adds the loads of the pod NAMESPACE/NAME, or of all pods if `pod` is NULL. */
void kube_accounts_sum(json_t *accounts, const char *pod, struct kube_loads *loads);

/* How many of the pod's asks have been given their shares. */
size_t kube_accounts_served(json_t *accounts, const struct kube_node_pod *node_pod);

/* Fills the empty `assignment` with the shares that the pod was given here, if any. */
void kube_accounts_shares(json_t *accounts, const struct kube_node_pod *node_pod,
                          const struct kube_device_list *list, struct kube_assignment *assignment);
