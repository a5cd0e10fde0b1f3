/* sweeper.h - gives back a prepared claim that the kubelet has forgotten, as it does when its own
 * checkpoint is lost. That takes two proofs: no pod on the node has the claim, and the API server
 * no longer has it allocated to those devices. */
#pragma once
#include "kube/api/client.h"
#include "kube/device/device_state.h"

struct kube_sweeper;

struct kube_sweeper *kube_sweeper_new(struct kube_device_state *state, struct kube_api *api);
void kube_sweeper_free(struct kube_sweeper *sweeper);

/* Call after each reply of the kubelet's pod resources. */
void kube_sweeper_update(struct kube_sweeper *sweeper);
