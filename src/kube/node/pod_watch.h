/* pod_watch.h - keeps the state's list of this node's pods, and completes Volcano's hand-overs.
 *
 * Volcano binds a pod with the phase `allocating`, and may lock the Node until that has ended. What
 * it is told follows from the accounts and the pods alone, so a restart in between loses nothing.
 */
#pragma once
#include "kube/api/writer.h"
#include "kube/device/device_state.h"

struct kube_pod_watch;

struct kube_pod_watch *kube_pod_watch_new(struct kube_device_state *state, struct kube_api *api,
                                          struct kube_writer *writer);
void kube_pod_watch_free(struct kube_pod_watch *watch);

/* Call when the accounts have changed. */
void kube_pod_watch_hand_over(struct kube_pod_watch *watch);
