/* volcano.h - how the grants of Volcano's scheduler differ from ours. Pure.
 *
 * Volcano sees only a pod's main containers, and only the resources of its vGPU mode. It expects
 * the device plugin to mark each grant as handed over. */
#pragma once
#include "kube/share/assignment.h"

#define KUBE_BIND_PHASE_KEY "volcano.sh/bind-phase"
#define KUBE_TO_ALLOCATE_KEY "volcano.sh/devices-to-allocate"
#define KUBE_ASSIGNED_TIME_KEY "volcano.sh/vgpu-time"
#define KUBE_GROUP_POLICY_KEY "volcano.sh/vgpu-podgroup-policy"
#define KUBE_NODE_LOCK_KEY "hamivgpu"

#define KUBE_GROUP_POLICY_REFUSAL \
    "the annotation " KUBE_GROUP_POLICY_KEY " needs Volcano's scheduler"

/* Every trusted scheduler but our own is taken to be Volcano, which can run under any name. */
bool kube_scheduler_is_volcano(const struct kube_config *config, const char *scheduler);

/* The name in Volcano's vGPU mode for a resource of its older mode; otherwise, or for NULL, NULL.
 */
const char *kube_volcano_newer_name(const char *resource);

/* Fails if Volcano's grant could not cover all that the pod asks for. */
MUST_USE int kube_volcano_check(const struct kube_pod_request *wanted, struct error *err);

/* As kube_assignment_parse. An init container gets the cards and sizes of a main container that
 * asks for no less, so the caller must cut each share down to its ask. */
MUST_USE int kube_volcano_parse(struct kube_assignment *assignment, const char *text,
                                const struct kube_pod_request *wanted, struct error *err);

/* The annotations that tell Volcano that the first `served` asks have their cards. */
json_t *kube_volcano_progress(const char *text, const struct kube_pod_request *wanted,
                              size_t served);
