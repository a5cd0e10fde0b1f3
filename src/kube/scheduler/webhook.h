/* webhook.h - admits pods that ask for shares. Pure: no I/O, clock or globals. */
#pragma once
#include "config/kubernetes.h"

/* Answers an AdmissionReview. A pod that asks for shares gets a count of one if it has no count,
 * and our scheduler's name unless it names another. A pod that could never run is denied. */
json_t *kube_webhook_review(const json_t *review, const struct kube_config *config);
