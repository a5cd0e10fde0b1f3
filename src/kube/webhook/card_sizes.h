/* card_sizes.h - the size of the cluster's largest shared card, from a watch of its Nodes. */
#pragma once
#include "kube/api/client.h"

struct kube_card_sizes;

struct kube_card_sizes *kube_card_sizes_new(struct event_base *base, struct kube_api *api);
void kube_card_sizes_free(struct kube_card_sizes *sizes);

bool kube_card_sizes_are_listed(const struct kube_card_sizes *sizes);

/* UNKNOWN if no node shares a card. */
int64_t kube_card_sizes_largest_mib(const struct kube_card_sizes *sizes);
