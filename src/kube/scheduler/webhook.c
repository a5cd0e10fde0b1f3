#include "kube/scheduler/webhook.h"

#include <openssl/evp.h>

#include "base/text.h"
#include "kube/common/object.h"
#include "kube/share/pod_request.h"

static void add_operation(json_t *patch, const char *path, const char *value)
{
    json_array_append_new(patch,
                          json_pack("{ss ss ss}", "op", "add", "path", path, "value", value));
}

/* The API server copies a limit to the requests. */
static void add_count(json_t *patch, const struct kube_ask *ask, const char *name)
{
    const char *slash = strchr(name, '/');
    AUTO_FREE char *path =
        xasprintf("/spec/%s/%zu/resources/limits/%.*s~1%s",
                  ask->stage == KUBE_STAGE_MAIN ? "containers" : "initContainers", ask->place,
                  (int)(slash - name), name, slash + 1);
    add_operation(patch, path, "1");
}

static int amend(const json_t *pod, const struct kube_config *config, json_t *patch,
                 struct error *err)
{
    AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
    if (kube_pod_request_read(&wanted, pod, &config->names, err) < 0)
        return -1;
    if (!wanted.ask_count)
        return 0;
    if (kube_pod_request_read_annotations(&wanted, pod, err) < 0)
        return -1;
    if (*kube_text(pod, "spec", "nodeName"))
        return error_set(err, ERROR_INVALID,
                         "shares are given by the scheduler, which nodeName skips; use a "
                         "nodeSelector on kubernetes.io/hostname");
    for (size_t i = 0; i < wanted.ask_count; i++) {
        if (!wanted.asks[i].count_name)
            add_count(patch, &wanted.asks[i], config->names.count.items[0]);
    }
    const char *scheduler = kube_text(pod, "spec", "schedulerName");
    if (!*scheduler || string_equal(scheduler, "default-scheduler"))
        add_operation(patch, "/spec/schedulerName", config->scheduler_name);
    return 0;
}

static json_t *base64_of(const json_t *value)
{
    AUTO_FREE char *text = json_compact(value);
    AUTO_FREE char *encoded = xcalloc(strlen(text) / 3 * 4 + 5, 1);
    EVP_EncodeBlock((uint8_t *)encoded, (uint8_t *)text, (int)strlen(text));
    return json_string(encoded);
}

json_t *kube_webhook_review(const json_t *review, const struct kube_config *config)
{
    AUTO_JSON json_t *patch = json_array();
    struct error err = {0};
    bool allowed = amend(kube_field(review, "request", "object"), config, patch, &err) == 0;
    json_t *response =
        json_pack("{ss sb}", "uid", kube_text(review, "request", "uid"), "allowed", allowed);
    if (!allowed) {
        json_object_set_new(
            response, "status",
            json_pack("{si so}", "code", 400, "message", json_from_bytes(err.text)));
    } else if (json_array_size(patch)) {
        json_object_set_new(response, "patchType", json_string("JSONPatch"));
        json_object_set_new(response, "patch", base64_of(patch));
    }
    return json_pack("{ss ss so}", "apiVersion", "admission.k8s.io/v1", "kind", "AdmissionReview",
                     "response", response);
}
