/* nomination.h - decides when a pod that fits no offered node preempts, and keeps its room.
 *
 * In a large cluster kube-scheduler offers a different sample of the nodes at each try. So a pod
 * is tried again before it preempts while another node has room, and it keeps its room on a node
 * that a sample leaves out. Such a node may be one that the pod cannot use, so the tries are few.
 */
#pragma once
#include "kube/scheduler/evictor.h"

/* Longer than kube-scheduler leaves a pod that does not fit before it tries the pod again. */
#define KUBE_NOMINATION_MS 60000

/* What is kept of a pod from one try to the next. Zero at first. */
struct kube_nomination {
    char node[254]; /* where it waited for its victims at this try's start */
    int deferrals;
};

struct kube_offer {
    struct kube_node_info **infos; /* those that can take pods; they may be reordered */
    size_t count;
    size_t name_count; /* of all that kube-scheduler offered */
};

/* Call this before the pod's room is released for a new try. */
void kube_nomination_note(struct kube_nomination *nomination, const struct kube_cache *cache,
                          const char *uid);

/* Evicts pods of lower priority if that is due. Returns whether the pod has room to wait for. */
bool kube_nominate(struct kube_nomination *nomination, struct kube_cache *cache,
                   struct kube_evictor *evictor, const json_t *pod, struct kube_trial *trial,
                   struct kube_offer offer);
