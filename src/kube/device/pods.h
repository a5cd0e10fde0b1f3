/* pods.h - the pods that the API server has on this node, and that have not ended. Pure. */
#pragma once
#include "kube/share/assignment.h"

struct kube_running_container {
    char name[64];
    char id[80]; /* the runtime's, without its scheme */
};

struct kube_node_pod {
    char *uid, *name;
    struct kube_pod_request wanted;
    char *assignment, *assigned_node; /* its annotations, which may be forged */
    struct kube_loads annotated;      /* what they, or HAMi's, say that it has */
    bool scheduled;                   /* a trusted scheduler bound it */
    bool by_volcano;
    bool started;    /* the kubelet has admitted it */
    bool allocating; /* Volcano is waiting for its grant to be handed over */
    size_t handed;   /* how many of its asks Volcano has been told of, since it was read */
    struct kube_running_container *containers;
    size_t container_count;
    json_t *init_claims; /* {"CONTAINER": ["NAMESPACE/CLAIM", ...]}, which the kubelet leaves out */
};

/* Zero is the empty list. */
struct kube_pods {
    struct kube_node_pod *items;
    size_t count;
    bool listed; /* these are all of them */
};

/* Adds the pod, or replaces the one with its UID. Borrows `config`. Valid until the list changes.
 */
struct kube_node_pod *kube_pods_put(struct kube_pods *pods, const json_t *pod,
                                    const struct kube_config *config);
void kube_pods_remove(struct kube_pods *pods, struct kube_node_pod *pod);

/* By NAMESPACE/NAME, or NULL. */
const struct kube_node_pod *kube_pods_find(const struct kube_pods *pods, const char *name);
void kube_pods_clear(struct kube_pods *pods);
