/* holders.h - keeps back the cards that running pods hold in a way that no scheduler now counts:
 * under earlier settings, or from the plugin that ours has replaced. Pure. */
#pragma once
#include "kube/device/pods.h"
#include "kube/device/prepared.h"

struct kube_holders {
    const struct kube_config *config;
    const struct node *node;
    json_t *pod_resources; /* as in pod_resources.h, or NULL */
    json_t *accounts;      /* as in accounts.h */
    const struct kube_pods *pods;
    const struct kube_prepared *prepared;
    const struct strings *device_resources; /* those that the kubelet takes for a device plugin's */
};

/* Fails each such unit, with a fault that says what it waits for. If it is not known which cards a
 * pod has, that is every unit. */
void kube_holders_mark(const struct kube_holders *holders, struct kube_device_list *list);

/* Whether any pod or claim holds a card or a share. */
bool kube_holders_exist(const struct kube_holders *holders);
