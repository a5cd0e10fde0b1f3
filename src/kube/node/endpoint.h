/* endpoint.h - the device plugin of one resource: its socket and its kubelet registration. */
#pragma once
#include "kube/node/admission.h"

struct kube_endpoint;

/* Registers, and does so again whenever the kubelet stops listening. */
struct kube_endpoint *kube_endpoint_new(struct kube_plugin *plugin, const char *resource);
void kube_endpoint_free(struct kube_endpoint *endpoint);

/* Sends the device list to the kubelet if the list has changed. */
void kube_endpoint_publish(struct kube_endpoint *endpoint);

/* Whether the kubelet is listening. */
bool kube_endpoint_serves(const struct kube_endpoint *endpoint);
