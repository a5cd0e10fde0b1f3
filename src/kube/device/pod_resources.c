#include "kube/device/pod_resources.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "kubelet.pb-c.h"

#define TIMEOUT_MS 3000

bool kube_pod_resources_reachable(const struct kube_program *program)
{
    AUTO_FREE char *folder = xasprintf("%s/pod-resources", program->options->kubelet_folder);
    return access(folder, F_OK) == 0;
}

struct grpc_client_call *kube_pod_resources_ask(const struct kube_program *program,
                                                grpc_done_fn *on_done, void *context)
{
    AUTO_FREE char *path =
        xasprintf("%s/pod-resources/kubelet.sock", program->options->kubelet_folder);
    struct grpc_plan plan = {.socket_path = path,
                             .path = "/v1.PodResourcesLister/List",
                             .reply = &kubelet__pods__descriptor,
                             .timeout_ms = TIMEOUT_MS,
                             .on_done = on_done,
                             .context = context};
    return grpc_client_start(program->base, &plan);
}

static json_t *field_made(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new_nocheck(object, key, make());
    return json_object_get(object, key);
}

static const char *resource_of(const Kubelet__ClaimedDevice *device)
{
    for (size_t i = 0; i < device->n_cdi_devices; i++) {
        if (string_starts(device->cdi_devices[i]->name, KUBE_CLAIM_KIND "="))
            return KUBE_CLAIM_KIND;
    }
    return device->driver;
}

static void add_container(json_t *pod, const Kubelet__Container *container)
{
    json_t *resources = field_made(pod, container->name, json_object);
    for (size_t i = 0; i < container->n_devices; i++) {
        const Kubelet__ContainerDevices *devices = container->devices[i];
        json_t *ids = field_made(resources, devices->resource, json_array);
        for (size_t j = 0; j < devices->n_ids; j++)
            json_array_append_new(ids, json_from_bytes(devices->ids[j]));
    }
    for (size_t i = 0; i < container->n_claims; i++) {
        const Kubelet__ContainerClaim *claim = container->claims[i];
        for (size_t j = 0; j < claim->n_devices; j++) {
            AUTO_FREE char *id = xasprintf("%s/%s", claim->name, claim->devices[j]->device);
            json_array_append_new(field_made(resources, resource_of(claim->devices[j]), json_array),
                                  json_from_bytes(id));
        }
    }
}

json_t *kube_pod_resources_of(const void *reply)
{
    const Kubelet__Pods *pods = reply;
    json_t *pod_resources = json_object();
    for (size_t i = 0; i < pods->n_pods; i++) {
        const Kubelet__Pod *pod = pods->pods[i];
        AUTO_FREE char *name = xasprintf("%s/%s", pod->space, pod->name);
        json_t *containers = field_made(pod_resources, name, json_object);
        for (size_t j = 0; j < pod->n_containers; j++)
            add_container(containers, pod->containers[j]);
    }
    return pod_resources;
}

static bool visit_container(const char *pod, json_t *resources, kube_pod_device_fn *visit,
                            void *context)
{
    const char *resource;
    json_t *ids;
    json_object_foreach (resources, resource, ids) {
        for (size_t i = 0; i < json_array_size(ids); i++) {
            if (visit(pod, resource, json_string_value(json_array_get(ids, i)), context))
                return true;
        }
    }
    return false;
}

const char *kube_pod_resources_visit(json_t *pod_resources, kube_pod_device_fn *visit,
                                     void *context)
{
    const char *pod, *container;
    json_t *containers, *resources;
    json_object_foreach (pod_resources, pod, containers) {
        json_object_foreach (containers, container, resources) {
            if (visit_container(pod, resources, visit, context))
                return pod;
        }
    }
    return NULL;
}

char *kube_pod_resources_claim(const char *pod, const char *id)
{
    return xasprintf("%.*s/%.*s", (int)strcspn(pod, "/"), pod, (int)strcspn(id, "/"), id);
}
