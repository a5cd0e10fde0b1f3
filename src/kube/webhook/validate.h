/* validate.h - the checks that no pod with shares may skip, made once every webhook has changed it.
 *
 * The pod must get a card, must not name its own, and must fit its namespace's quotas. */
#pragma once
#include "http/reply.h"
#include "kube/webhook/quota_check.h"

struct kube_validator;

struct kube_validator *kube_validator_new(const struct kube_program *program, struct kube_api *api,
                                          const struct kube_card_sizes *sizes);

/* Denies the pods that are still being checked. */
void kube_validator_free(struct kube_validator *validator);

/* Answers the AdmissionReview within 20 s. */
void kube_validator_review(struct kube_validator *validator, struct evhttp_request *request,
                           json_t *review);
