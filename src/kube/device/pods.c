#include "kube/device/pods.h"

#include "base/text.h"
#include "kube/common/object.h"
#include "kube/share/volcano.h"

/* Until the kubelet has admitted a pod, this condition shows that it got its node from a Binding,
 * whose annotations replace the author's. A pod that is created with a nodeName has none. Its
 * status may be False, if a scheduler that has just lost its election also tried the pod. */
static bool was_bound(const json_t *pod)
{
    size_t i;
    json_t *condition;
    json_array_foreach (kube_field(pod, "status", "conditions"), i, condition) {
        if (string_equal(json_get_string(condition, "type", ""), "PodScheduled"))
            return true;
    }
    return false;
}

static void add_running(struct kube_node_pod *node_pod, const json_t *statuses)
{
    size_t i;
    json_t *status;
    json_array_foreach (statuses, i, status) {
        const char *id = strrchr(json_get_string(status, "containerID", ""), '/');
        if (!id || !id[1] || !kube_field(status, "state", "running"))
            continue;
        struct kube_running_container *container =
            ARRAY_PUSH(node_pod->containers, node_pod->container_count);
        STRING_COPY(container->name, json_get_string(status, "name", ""));
        STRING_COPY(container->id, id + 1);
    }
}

/* The ResourceClaim that `entries` of the spec or the status give for the pod's own `name`. */
static const char *claim_named(const json_t *entries, const char *name)
{
    size_t i;
    json_t *entry;
    json_array_foreach (entries, i, entry) {
        if (string_equal(json_get_string(entry, "name", ""), name))
            return json_get_string(entry, "resourceClaimName", NULL);
    }
    return NULL;
}

static json_t *claims_of(const json_t *pod, const json_t *container)
{
    json_t *claims = json_array(), *entry;
    size_t i;
    json_array_foreach (kube_field(container, "resources", "claims"), i, entry) {
        const char *name = json_get_string(entry, "name", "");
        const char *claim = claim_named(kube_field(pod, "spec", "resourceClaims"), name);
        if (!claim)
            claim = claim_named(kube_field(pod, "status", "resourceClaimStatuses"), name);
        if (claim)
            json_array_append_new(
                claims, json_sprintf("%s/%s", kube_text(pod, "metadata", "namespace"), claim));
    }
    return claims;
}

static json_t *init_claims_of(const json_t *pod)
{
    json_t *claims = json_object(), *container;
    size_t i;
    json_array_foreach (kube_field(pod, "spec", "initContainers"), i, container)
        json_object_set_new(claims, json_get_string(container, "name", ""),
                            claims_of(pod, container));
    return claims;
}

static void pod_clear(struct kube_node_pod *node_pod)
{
    free(node_pod->uid);
    free(node_pod->name);
    free(node_pod->assignment);
    free(node_pod->assigned_node);
    free(node_pod->containers);
    json_decref(node_pod->init_claims);
    kube_loads_clear(&node_pod->annotated);
    kube_pod_request_clear(&node_pod->wanted);
}

struct kube_node_pod *kube_pods_put(struct kube_pods *pods, const json_t *pod,
                                    const struct kube_config *config)
{
    const char *uid = kube_text(pod, "metadata", "uid");
    const char *scheduler = kube_text(pod, "spec", "schedulerName");
    size_t place = 0;
    while (place < pods->count && !string_equal(pods->items[place].uid, uid))
        place++;
    struct kube_node_pod *node_pod =
        place < pods->count ? &pods->items[place] : ARRAY_PUSH(pods->items, pods->count);
    pod_clear(node_pod);
    *node_pod = (struct kube_node_pod){
        .uid = xstrdup(uid),
        .name = kube_object_name(pod),
        .assignment = xstrdup(kube_annotation(pod, KUBE_ASSIGNMENT_KEY)),
        .assigned_node = xstrdup(kube_annotation(pod, KUBE_ASSIGNED_NODE_KEY)),
        .scheduled = was_bound(pod) && strings_contain(&config->trusted_schedulers, scheduler),
        .by_volcano = kube_scheduler_is_volcano(config, scheduler),
        .started = *kube_text(pod, "status", "startTime") != '\0',
        .allocating = string_equal(kube_annotation(pod, KUBE_BIND_PHASE_KEY), "allocating"),
        .init_claims = init_claims_of(pod),
    };
    if (kube_pod_request_read(&node_pod->wanted, pod, &config->names, NULL) < 0)
        kube_pod_request_clear(&node_pod->wanted);
    kube_loads_of_pod(&node_pod->annotated, pod, &node_pod->wanted);
    add_running(node_pod, kube_field(pod, "status", "initContainerStatuses"));
    add_running(node_pod, kube_field(pod, "status", "containerStatuses"));
    return node_pod;
}

void kube_pods_remove(struct kube_pods *pods, struct kube_node_pod *pod)
{
    pod_clear(pod);
    *pod = pods->items[--pods->count];
}

const struct kube_node_pod *kube_pods_find(const struct kube_pods *pods, const char *name)
{
    for (size_t i = 0; i < pods->count; i++) {
        if (string_equal(pods->items[i].name, name))
            return &pods->items[i];
    }
    return NULL;
}

void kube_pods_clear(struct kube_pods *pods)
{
    for (size_t i = 0; i < pods->count; i++)
        pod_clear(&pods->items[i]);
    free(pods->items);
    *pods = (struct kube_pods){0};
}
