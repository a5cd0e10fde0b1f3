/* fit.h - fits a pod's shares on a node, and ranks nodes, with the placement engine. Pure. */
#pragma once
#include "base/text.h"
#include "kube/scheduler/cache.h"
#include "place/place.h"

#define KUBE_TOP_SCORE 10

/* A pod that asks for at least one share, to be tried on many nodes. */
struct kube_trial {
    const struct kube_pod_request *wanted;
    const struct workload *workload;
    struct request *first; /* its first ask, under its policy for nodes */
    bool plain;            /* it has one ask, which any card with room will serve */
    struct map models;     /* by model name: why the pod rejects it, or "" */
};

struct kube_trial kube_trial_make(const struct kube_pod_request *wanted,
                                  const struct workload *workload);
void kube_trial_clear(struct kube_trial *trial);
#define AUTO_TRIAL AUTO(kube_trial_clear)

/* The nodes given to these must have no kube_node_info_obstacle. */

bool kube_fits(struct kube_trial *trial, struct kube_node_info *info);

/* Fills the empty `assignment`, or adds why not to `reason` unless that is NULL. Containers are
 * placed in turn, so several that fit in only one arrangement may be refused. */
bool kube_fit(struct kube_trial *trial, const struct kube_node_info *info,
              struct kube_assignment *assignment, struct text *reason);

/* Puts the best nodes for the pod's first ask in `best`, in order, and returns their number. */
size_t kube_fit_rank(struct kube_trial *trial, struct kube_node_info *const *infos, size_t count,
                     struct kube_node_info *best[KUBE_TOP_SCORE]);
