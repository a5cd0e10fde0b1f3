/* quota.h - what pods with shares really take of a ResourceQuota. Pure.
 *
 * The API server adds up only the numbers that pods write under one name. It misses memory that is
 * implied, a percentage or under another name, and counts a share of several cards once. */
#pragma once
#include "kube/share/pod_request.h"

enum kube_quantity { KUBE_CARDS, KUBE_MEMORY_MIB, KUBE_CORES, KUBE_QUANTITIES };

/* One pod's use, with the facts by which a quota's scopes select pods. */
struct kube_usage {
    int64_t amounts[KUBE_QUANTITIES]; /* summed over its cards. Memory may be UNKNOWN */
    char priority_class[256];
    bool has_deadline, best_effort;
};

/* Zero is the empty list. */
struct kube_usages {
    struct kube_usage *items;
    size_t count;
};

/* Until the pod has started, a size that depends on the card is that on `largest_card_mib`, which
 * may be UNKNOWN. False if the pod asks for no share. */
bool kube_usage_of(struct kube_usage *usage, const json_t *pod, const struct kube_config *config,
                   int64_t largest_card_mib);

json_t *kube_usage_to_json(const struct kube_usage *usage);
struct kube_usage kube_usage_from_json(const json_t *value);

/* Whether any of these ResourceQuotas limits cards, memory or cores. */
bool kube_quotas_limit_shares(const json_t *quotas, const struct kube_names *names);

/* Fails if `more` does not fit beside the first `count` of `used`, under each of the quotas. */
MUST_USE int kube_quotas_check(const json_t *quotas, const struct kube_names *names,
                               const struct kube_usage *used, size_t count,
                               const struct kube_usage *more, struct error *err);
