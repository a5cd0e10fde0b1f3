/* review.h - the answer to an AdmissionReview. Pure. */
#pragma once
#include "base/error.h"
#include "base/json.h"

/* Zero allows the pod as it is. */
struct kube_answer {
    struct error denial; /* of kind ERROR_NONE if the pod is allowed */
    json_t *patch;       /* an array of JSON Patch operations, or NULL */
    struct strings warnings;
};

json_t *kube_answer_to_json(const struct kube_answer *answer, const json_t *review);
void kube_answer_clear(struct kube_answer *answer);
#define AUTO_ANSWER AUTO(kube_answer_clear)
