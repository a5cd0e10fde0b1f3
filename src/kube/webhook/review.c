#include "kube/webhook/review.h"

#include <openssl/evp.h>

#include "base/text.h"
#include "kube/common/object.h"

static json_t *base64_of(const json_t *value)
{
    AUTO_FREE char *text = json_compact(value);
    AUTO_FREE char *encoded = xcalloc(strlen(text) / 3 * 4 + 5, 1);
    EVP_EncodeBlock((uint8_t *)encoded, (uint8_t *)text, (int)strlen(text));
    return json_string(encoded);
}

json_t *kube_answer_to_json(const struct kube_answer *answer, const json_t *review)
{
    bool allowed = answer->denial.kind == ERROR_NONE;
    json_t *response =
        json_pack("{ss sb}", "uid", kube_text(review, "request", "uid"), "allowed", allowed);
    if (!allowed) {
        int code = answer->denial.kind == ERROR_DENIED ? 403 : 400;
        json_object_set_new(
            response, "status",
            json_pack("{si so}", "code", code, "message", json_from_bytes(answer->denial.text)));
    } else if (json_array_size(answer->patch)) {
        json_object_set_new(response, "patchType", json_string("JSONPatch"));
        json_object_set_new(response, "patch", base64_of(answer->patch));
    }
    if (allowed && answer->warnings.count)
        json_object_set_new(response, "warnings", json_from_strings(&answer->warnings));
    return json_pack("{ss ss so}", "apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
                     "response", response);
}

void kube_answer_clear(struct kube_answer *answer)
{
    json_decref(answer->patch);
    strings_clear(&answer->warnings);
}
