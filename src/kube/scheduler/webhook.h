/* webhook.h - admits pods that ask for shares. Pure: no I/O, clock or globals. */
#pragma once
#include "config/kubernetes.h"

/* The answer to an AdmissionReview. A pod that asks for shares is given a count of one where it
 * lacks a count, and our scheduler's name unless it names another. One that could never be served
 * as it is written is denied. */
json_t *kube_webhook_review(const json_t *review, const struct kube_config *config);
