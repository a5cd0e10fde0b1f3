/* mutate.h - completes a pod that asks for shares. Pure: no I/O, clock or globals. */
#pragma once
#include "config/kubernetes.h"

/* Answers an AdmissionReview. Such a pod gets a count of one if it has no count, and the default
 * scheduler and runtime class unless it names its own. It loses any grant that its author wrote,
 * and its own choice of visible cards. A pod that could never run as it asks is denied. */
json_t *kube_webhook_mutate(const json_t *review, const struct kube_config *config);

/* For a pod that asks for shares. A node that has none to offer would run it with no card. */
int kube_check_no_node_name(const json_t *pod, struct error *err);
