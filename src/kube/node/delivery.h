/* delivery.h - what the kubelet is told to give a container. */
#pragma once
#include "grpc/arena.h"
#include "kube/node/offer.h"
#include "kube/program.h"
#include "kube/share/assignment.h"
#include "kubelet.pb-c.h"

/* For whole or time-sliced devices, by the ids that the kubelet chose. NULL if it is refused. */
Kubelet__Delivery *kube_deliver_devices(struct arena *arena, const struct kube_options *options,
                                        const struct kube_offer *offer, const char *resource,
                                        const Kubelet__Ids *ids, struct error *err);

/* For one container's shares, each of which is of a unit of `offer`. */
Kubelet__Delivery *kube_deliver_shares(struct arena *arena, const struct kube_program *program,
                                       const struct kube_offer *offer,
                                       const struct kube_assignment *shares);
