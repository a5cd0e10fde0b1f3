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
#include "kube/node/device_list.h"
#include "kube/share/assignment.h"

/* A pod that the API server has on this node, and that has not ended. */
struct kube_node_pod {
    char *uid, *name, *assignment;
    struct kube_pod_request wanted;
    bool scheduled; /* our scheduler bound it */
    bool started;   /* the kubelet has admitted it */
};

/* The node's pods and their devices at the time of one Allocate. Zero is an empty view. */
struct kube_node_view {
    json_t *pod_resources;
    struct kube_node_pod *pods;
    size_t pod_count;
};

/* Borrows `config`. */
void kube_node_view_add(struct kube_node_view *view, const json_t *pod,
                        const struct kube_config *config);
void kube_node_view_clear_pods(struct kube_node_view *view);

/* Finds the container that an Allocate of `ids` is for, checks and records its pod's grant, and
 * fills the empty `shares` with that container's shares. Closes the accounts of pods that have
 * gone. Fails with ERROR_BUSY if the container cannot be identified yet. */
MUST_USE int kube_accounts_admit(json_t *accounts, const struct kube_node_view *view,
                                 const struct kube_device_list *list, const char *resource,
                                 const struct strings *ids, struct kube_assignment *shares,
                                 struct error *err);

/* Fails if the kubelet gave the slot `id` to a pod other than the one that it was admitted for. */
MUST_USE int kube_accounts_confirm(json_t *accounts, json_t *pod_resources, const char *resource,
                                   const char *id, struct error *err);

/* Adds the loads of the pod NAMESPACE/NAME, or of all pods if `pod` is NULL. */
void kube_accounts_sum(json_t *accounts, const char *pod, struct kube_loads *loads);
