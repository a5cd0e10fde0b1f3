/* pod_resources.h - which container holds which device, from the kubelet's pod resources API.
 *
 * The form is {"NAMESPACE/POD": {"CONTAINER": {"RESOURCE": ["ID", ...]}}}. It includes the pod
 * being admitted and sidecars, but not pods that await admission or other init containers.
 * For DRA, ID is CLAIM/DEVICE. RESOURCE is KUBE_CLAIM_KIND if we prepared the claim, and otherwise
 * the name of its driver. */
#pragma once
#include "base/json.h"
#include "grpc/client.h"
#include "kube/common/program.h"

/* The kind of the CDI devices that we make for claims. */
#define KUBE_CLAIM_KIND "gpulot/claim"

/* Whether the folder of the kubelet's socket exists. NVIDIA's manifests do not mount it. */
bool kube_pod_resources_reachable(const struct kube_program *program);

/* Pass the reply that `on_done` gets to kube_pod_resources_of. */
struct grpc_client_call *kube_pod_resources_ask(const struct kube_program *program,
                                                grpc_done_fn *on_done, void *context);
json_t *kube_pod_resources_of(const void *reply);

/* Returns true to stop. */
typedef bool kube_pod_device_fn(const char *pod, const char *resource, const char *id,
                                void *context);

/* Gives the pod at which `visit` stopped, or NULL. */
const char *kube_pod_resources_visit(json_t *pod_resources, kube_pod_device_fn *visit,
                                     void *context);

/* NAMESPACE/NAME of the claim that the pod's DRA device `id` is of. The caller frees it. */
char *kube_pod_resources_claim(const char *pod, const char *id);
