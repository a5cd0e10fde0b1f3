/* object.h - fields common to all Kubernetes objects. An absent field gives "" or NULL. */
#pragma once
#include "base/alloc.h"
#include "base/json.h"

static inline json_t *kube_field(const json_t *object, const char *section, const char *key)
{
    return json_object_get(json_object_get(object, section), key);
}

static inline const char *kube_text(const json_t *object, const char *section, const char *key)
{
    return json_get_string(json_object_get(object, section), key, "");
}

static inline const char *kube_annotation(const json_t *object, const char *key)
{
    return json_get_string(kube_field(object, "metadata", "annotations"), key, "");
}

/* NAMESPACE/NAME. The caller frees it. */
static inline char *kube_object_name(const json_t *pod)
{
    return xasprintf("%s/%s", kube_text(pod, "metadata", "namespace"),
                     kube_text(pod, "metadata", "name"));
}

static inline int64_t kube_pod_priority(const json_t *pod)
{
    return json_get_integer(json_object_get(pod, "spec"), "priority", 0);
}

/* Of a selector's In, NotIn, Exists or DoesNotExist. `value` is NULL where there is none. */
bool kube_operator_holds(const char *operation, const char *value, const json_t *values);
