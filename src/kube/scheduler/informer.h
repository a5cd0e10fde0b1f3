/* informer.h - keeps the scheduler's cache current, by watching the cluster's nodes and pods. */
#pragma once
#include "kube/api/client.h"
#include "kube/scheduler/cache.h"

struct kube_informer;

/* Borrows `cache`. */
struct kube_informer *kube_informer_new(struct event_base *base, struct kube_api *api,
                                        struct kube_cache *cache);
void kube_informer_free(struct kube_informer *informer);

/* Whether the nodes and the pods have each been listed once. */
bool kube_informer_has_listed(const struct kube_informer *informer);
