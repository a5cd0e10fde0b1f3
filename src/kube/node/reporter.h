/* reporter.h - tells the scheduler of this node's shared cards, through its Node object. */
#pragma once
#include "kube/api/client.h"
#include "kube/common/program.h"
#include "kube/device/device_list.h"

/* The annotation of a Node by which `uninstall` tells its plugin that it will not be back. */
#define KUBE_UNINSTALL_KEY "gpulot/uninstall"

struct kube_reporter;

struct kube_reporter *kube_reporter_new(struct kube_program *program, struct kube_api *api);

/* Removes the heartbeat, so that no more pods are sent to this node. Call outside the loop. */
void kube_reporter_free(struct kube_reporter *reporter);

/* A change is sent at once. There is a heartbeat only while the kubelet is `listening` to us. */
void kube_reporter_update(struct kube_reporter *reporter, const struct node *node,
                          const struct kube_device_list *list, bool listening);

/* The merge patch that removes all that a reporter writes, and KUBE_UNINSTALL_KEY. */
json_t *kube_reporter_removal(const struct kube_names *names);
