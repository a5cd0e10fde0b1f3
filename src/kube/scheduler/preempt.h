/* preempt.h - chooses the pods that must end for one of higher priority to fit. Pure.
 *
 * kube-scheduler's own preemption cannot do this, since it does not know what is on each card. */
#pragma once
#include "kube/scheduler/fit.h"

/* Zero is the empty plan. */
struct kube_preemption {
    struct kube_node_info *info;
    struct kube_assignment assignment; /* what the pod would then get */
    struct kube_pod_info **victims;    /* running pods to evict, and nominated ones to displace */
    size_t victim_count;
};

/* Fills the empty `plan`, or returns false if no node would do. Pods that are already leaving count
 * as gone. It prefers the lowest priorities, then the fewest pods, then the first of `infos`. */
bool kube_preempt(struct kube_trial *trial, int64_t priority, struct kube_node_info *const *infos,
                  size_t count, int64_t now_ms, struct kube_preemption *plan);
void kube_preemption_clear(struct kube_preemption *plan);
#define AUTO_PREEMPTION AUTO(kube_preemption_clear)
