/* allocation.h - reads what kube-scheduler has allocated to a ResourceClaim, and checks it against
 * this node's own accounts. Pure. */
#pragma once
#include "kube/device/prepared.h"

/* The API server's own limit. */
#define KUBE_CLAIM_MAX_DEVICES 32

/* This node's pool, and the driver that it belongs to. */
struct kube_pool {
    const char *driver, *name;
};

/* Whether the ResourceClaim `object` has in this pool just the devices of `claim`. */
bool kube_allocation_matches(const json_t *object, struct kube_pool pool,
                             const struct kube_claim *claim);

/* Adds the devices to `claim`. Fails on a device that cannot be given, and on an opaque setting
 * that we do not honour. Clear the claim even after a failure. */
MUST_USE int kube_allocation_read(struct kube_claim *claim, const json_t *object,
                                  struct kube_pool pool, const struct kube_device_list *list,
                                  struct error *err);

/* Fails unless the claim, which was read from `list`, fits beside the others that are prepared. */
MUST_USE int kube_allocation_check(const struct kube_claim *claim,
                                   const struct kube_prepared *prepared,
                                   const struct kube_device_list *list, struct error *err);
