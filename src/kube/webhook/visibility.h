/* visibility.h - keeps a pod with shares from setting NVIDIA_VISIBLE_DEVICES. Pure.
 *
 * The kubelet lets a container's own variables replace the device plugin's, and NVIDIA's runtime
 * gives a container whichever cards that variable names. */
#pragma once
#include "kube/share/pod_request.h"
#include "kube/webhook/review.h"

#define KUBE_VISIBLE_VARIABLE "NVIDIA_VISIBLE_DEVICES"

/* Removes the variable from containers that get cards, and sets it to "void" in the others, whose
 * image may have it as "all". */
void kube_visibility_amend(const json_t *pod, const struct kube_pod_request *wanted,
                           struct kube_answer *answer);

/* A ConfigMap or Secret from which `envFrom` would set the variable, if it had this key. */
struct kube_env_source {
    bool secret;
    const char *name, *key;
};

struct kube_env_sources {
    struct kube_env_source *items;
    size_t count;
};

/* Fails if `env` sets the variable where it matters. Otherwise adds the sources that remain to be
 * read, which borrow from `pod`. The caller frees their array. */
MUST_USE int kube_visibility_check(const json_t *pod, const struct kube_pod_request *wanted,
                                   struct kube_env_sources *sources, struct error *err);
