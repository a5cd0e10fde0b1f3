/* prepare.h - prepares a claim's devices on this node, and gives them back. Both are safe to
 * repeat, and a crash at any point leaves no card unaccounted for. */
#pragma once
#include "grpc/arena.h"
#include "kube/device/device_state.h"
#include "kubelet.pb-c.h"

/* `object` is the ResourceClaim as the API server has it now. Fills the reply's devices. */
MUST_USE int kube_claim_prepare(struct kube_device_state *state, const char *uid,
                                const json_t *object, struct arena *arena,
                                Kubelet__Preparation *reply, struct error *err);

/* A claim that was never prepared here is no failure. */
MUST_USE int kube_claim_unprepare(struct kube_device_state *state, const char *uid,
                                  struct error *err);

/* The path of the ResourceClaim NAMESPACE/NAME. The caller frees it. */
char *kube_claim_path(const char *name);
