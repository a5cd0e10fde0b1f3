/* pod_resources.h - which container holds which device, as the kubelet tells it.
 *
 * Holdings are {"NAMESPACE/POD": {"CONTAINER": {"RESOURCE": ["ID", ...]}}}. The pod that is being
 * admitted is among them, and none that waits behind it. Init containers are not, unless they stay.
 */
#pragma once
#include "base/json.h"
#include "grpc/client.h"
#include "kube/common/program.h"

/* Whether the folder of the kubelet's socket is there. NVIDIA's manifests do not mount it. */
bool kube_pod_resources_reachable(const struct kube_program *program);

/* The reply that `on_done` gets is for kube_pod_resources_of. */
struct grpc_client_call *kube_pod_resources_ask(const struct kube_program *program,
                                                grpc_done_fn *on_done, void *context);
json_t *kube_pod_resources_of(const void *reply);

/* Returns true to stop. */
typedef bool kube_pod_device_fn(const char *pod, const char *resource, const char *id,
                                void *context);

/* Gives the pod at which `visit` stopped, or NULL. */
const char *kube_pod_resources_visit(json_t *pod_resources, kube_pod_device_fn *visit,
                                     void *context);
