/* assignment.h - the shares that a pod was given, as Volcano writes them. Pure. */
#pragma once
#include "kube/share/pod_request.h"

#define KUBE_ASSIGNMENT_KEY "volcano.sh/vgpu-ids-new"
#define KUBE_ASSIGNED_NODE_KEY "volcano.sh/vgpu-node"
#define KUBE_HAMI_ASSIGNMENT_KEY "hami.io/vgpu-devices-allocated"

struct kube_share {
    size_t ask; /* index into the pod request's asks */
    char uuid[GPU_UUID_SIZE];
    int64_t memory_mib, cores;
};

/* Zero is the empty assignment. */
struct kube_assignment {
    struct kube_share *shares;
    size_t count;
};

/* What is taken of one card. */
struct kube_load {
    char uuid[GPU_UUID_SIZE];
    int64_t memory_mib, cores, slots;
};

/* Zero is no load. */
struct kube_loads {
    struct kube_load *cards;
    size_t count;
};

/* The annotation's value. The caller frees it. */
char *kube_assignment_text(const struct kube_assignment *assignment,
                           const struct kube_pod_request *wanted);

/* Fails unless `text` gives each ask the right number of distinct cards, the right cores and, if
 * the ask names a size, the right memory. Clear the assignment even after a failure. */
MUST_USE int kube_assignment_parse(struct kube_assignment *assignment, const char *text,
                                   const struct kube_pod_request *wanted, struct error *err);

/* The same, for a text that leaves out the asks before the one at index `first`. */
MUST_USE int kube_assignment_parse_from(struct kube_assignment *assignment, const char *text,
                                        const struct kube_pod_request *wanted, size_t first,
                                        struct error *err);
void kube_assignment_clear(struct kube_assignment *assignment);
#define AUTO_ASSIGNMENT AUTO(kube_assignment_clear)

/* The pod's peak use of each card. Init containers run one at a time, beside only the sidecars. */
struct kube_loads kube_loads_of(const struct kube_assignment *assignment,
                                const struct kube_pod_request *wanted);

/* Fills the empty `loads` from the pod's annotations, whether our scheduler, Volcano's or HAMi's
 * wrote them. False if they name no card. Use it to count a pod, and never to give it a card. */
bool kube_loads_of_pod(struct kube_loads *loads, const json_t *pod,
                       const struct kube_pod_request *wanted);

/* Finds or adds the load on this card. Valid until another is added. */
struct kube_load *kube_loads_at(struct kube_loads *loads, const char *uuid);
void kube_load_add(struct kube_load *sum, const struct kube_load *more);
void kube_loads_clear(struct kube_loads *loads);
#define AUTO_LOADS AUTO(kube_loads_clear)
