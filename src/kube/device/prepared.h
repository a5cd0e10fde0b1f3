/* prepared.h - the DRA claims that this node has prepared, and their stored form. Pure. */
#pragma once
#include "base/random.h"
#include "kube/device/device_list.h"

/* One result of a claim's allocation. */
struct kube_claimed_device {
    char request[64]; /* without a subrequest's name */
    char name[80];    /* in the ResourceSlice */
    char uuid[GPU_UUID_SIZE];
    enum kube_use use;
    int64_t memory_mib, cores; /* of a share */
    int64_t card_mib;
    int64_t fixed_slots; /* into how many the card was divided, if this is one of them; else 0 */
    bool admin;          /* it is for monitoring, and takes nothing */
};

struct kube_claim {
    char *uid, *name; /* NAMESPACE/NAME */
    struct kube_claimed_device *devices;
    size_t device_count;
    bool host_cdi; /* its cards are delivered by the host's own CDI specification */
    char cap_name[RANDOM_NAME_SIZE];
};

/* Zero is the empty list. */
struct kube_prepared {
    struct kube_claim *claims;
    size_t count;
};

void kube_claim_clear(struct kube_claim *claim);
#define AUTO_CLAIM AUTO(kube_claim_clear)

/* NULL if there is none. Valid until the list changes. */
struct kube_claim *kube_prepared_find(const struct kube_prepared *prepared, const char *uid);

/* Moves the claim into the list, or out of it and into the empty `removed`. */
void kube_prepared_add(struct kube_prepared *prepared, struct kube_claim *claim);
void kube_prepared_remove(struct kube_prepared *prepared, const char *uid,
                          struct kube_claim *removed);
void kube_prepared_clear(struct kube_prepared *prepared);

/* An object by UID. Clear the list even if reading fails. */
json_t *kube_prepared_to_json(const struct kube_prepared *prepared);
MUST_USE int kube_prepared_from_json(struct kube_prepared *prepared, json_t *claims,
                                     struct error *err);

/* Whether the UID is fit to name a file and a CDI device. */
bool kube_claim_uid_is_plain(const char *uid);
