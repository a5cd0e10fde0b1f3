/* pod_request.h - the shares that a pod asks for. Pure: no I/O, clock or globals. */
#pragma once
#include "config/kubernetes.h"
#include "request/request.h"

#define KUBE_MAX_ASKS 64
#define KUBE_WHOLE_RESOURCE "nvidia.com/gpu"

#define KUBE_POLICY_KEY "gpulot/policy"
#define KUBE_HAMI_CARD_POLICY_KEY "hami.io/gpu-scheduler-policy"
#define KUBE_HAMI_NODE_POLICY_KEY "hami.io/node-scheduler-policy"
#define KUBE_HAMI_USE_UUIDS_KEY "nvidia.com/use-gpuuuid"
#define KUBE_HAMI_AVOID_UUIDS_KEY "nvidia.com/nouse-gpuuuid"

/* Whether it counts whole cards, replicas or MIG slices, as NVIDIA's device plugin names them. */
bool kube_resource_is_nvidias(const char *name);

enum kube_stage {
    KUBE_STAGE_INIT,    /* runs to its end before the next container starts */
    KUBE_STAGE_SIDECAR, /* an init container that keeps running */
    KUBE_STAGE_MAIN,
};

/* What one container asks for. Memory and cores are per card, and 0 if not asked for. */
struct kube_ask {
    char container[64];
    enum kube_stage stage;
    size_t place;           /* in the pod's initContainers, or its containers */
    const char *count_name; /* the resource that counts its cards; NULL if it names none */
    int64_t cards, memory_mib, memory_percent, cores;
    const char *memory_name; /* as `count_name`, for its MiB */
};

/* Zero is the empty request. */
struct kube_pod_request {
    struct kube_ask *asks; /* in the order in which the kubelet allocates: init containers first */
    size_t ask_count;
    enum policy policy, node_policy; /* among a node's cards, and among nodes */
    struct strings use_models, avoid_models, use_uuids, avoid_uuids;
};

/* Reads the asks, which borrow from `names`. Clear the request even after a failure. */
MUST_USE int kube_pod_request_read(struct kube_pod_request *wanted, const json_t *pod,
                                   const struct kube_names *names, struct error *err);

/* Reads the policies, if the pod names any, and the model and UUID filters. An annotation of
 * Volcano's or HAMi's that we cannot honour is an error. */
MUST_USE int kube_pod_request_read_annotations(struct kube_pod_request *wanted, const json_t *pod,
                                               struct error *err);

/* Fails if a container names no count. The kubelet would not call the device plugin for it. */
MUST_USE int kube_pod_request_check_counts(const struct kube_pod_request *wanted,
                                           const struct kube_names *names, struct error *err);
void kube_pod_request_clear(struct kube_pod_request *wanted);
#define AUTO_POD_REQUEST AUTO(kube_pod_request_clear)

/* What the ask takes of a card of this size. */
int64_t kube_ask_memory_mib(const struct kube_ask *ask, int64_t card_mib);

/* The ask as a request for the placement engine. */
struct request *kube_ask_request(const struct kube_ask *ask, enum policy policy);
