/* allocate.h - builds the reply to Allocate: a container's variables, mounts and device nodes. */
#pragma once
#include "grpc/arena.h"
#include "kube/common/program.h"
#include "kube/device/device_list.h"
#include "kube/share/assignment.h"
#include "kubelet.pb-c.h"

/* For whole or time-sliced devices, by the ids that the kubelet chose. NULL if they are refused. */
Kubelet__Allocation *kube_allocate_devices(struct arena *arena, const struct kube_options *options,
                                           const struct kube_device_list *list,
                                           const char *resource, const Kubelet__Ids *ids,
                                           struct error *err);

/* For one container's shares. Each must be of a unit in `list`. */
Kubelet__Allocation *kube_allocate_shares(struct arena *arena, const struct kube_program *program,
                                          const struct kube_device_list *list,
                                          const struct kube_assignment *shares);
