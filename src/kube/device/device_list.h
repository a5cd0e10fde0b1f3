/* device_list.h - a host's cards as the kubelet's devices. Pure. A device's id is UUID for a whole
 * unit, UUID::N for a time-sliced replica, and UUID::sN for a shared unit's slot. The kubelet
 * stores ids, so they never change. It may pick any slot, since the scheduler picks the card. */
#pragma once
#include "config/kubernetes.h"
#include "kube/common/option_values.h"
#include "kube/share/assignment.h"
#include "kube/share/report.h"

#define KUBE_SLOT_MARK "::s"

/* A card or a MIG slice. */
struct kube_unit {
    char uuid[GPU_UUID_SIZE], card_uuid[GPU_UUID_SIZE], name[GPU_NAME_SIZE];
    char index[32]; /* 2, or 2:0 for a slice */
    int minor, numa_node;
    int64_t memory_mib; /* less what the driver keeps */
    enum kube_use use;
    int64_t copies;  /* its replicas or slots, or 1 */
    char family[80]; /* its resource if it were whole: nvidia.com/mig-1g.5gb */
    char
        resource[96]; /* "" for DRA, and if shared: it is then listed under each of `count_names` */
    char dra_name[64]; /* gpu-MINOR, and for a slice -mig-PROFILE-GI-CI after that */
    char fault[256];   /* "" exactly when it is healthy */
    bool only_slow;    /* as in struct verdict */
};

/* Zero is the empty list. */
struct kube_device_list {
    struct kube_unit *units;
    size_t count;
    const struct strings *count_names;
};

/* Refuses settings under which one resource would mean two things. */
MUST_USE int kube_device_list_check(const struct kube_options *options,
                                    const struct kube_config *config, struct error *err);

/* Whether these settings could share any card through the device plugin. */
bool kube_device_list_may_share(const struct kube_config *config);

/* Borrows `config`. */
struct kube_device_list kube_device_list_make(const struct node *node,
                                              const struct kube_options *options,
                                              const struct kube_config *config);
void kube_device_list_clear(struct kube_device_list *list);

/* Adds the resources that have a device. */
void kube_device_list_resources(const struct kube_device_list *list, struct strings *resources);

/* The shared units, except those of unknown size. */
struct kube_report kube_device_list_report(const struct kube_device_list *list);

/* The unit with this UUID, or NULL. */
const struct kube_unit *kube_device_list_unit(const struct kube_device_list *list,
                                              const char *uuid);

/* The unit behind the device `id` of `resource`, or NULL. */
const struct kube_unit *kube_device_list_find(const struct kube_device_list *list,
                                              const char *resource, const char *id);

bool kube_unit_is_in(const struct kube_device_list *list, const struct kube_unit *unit,
                     const char *resource);

/* The caller frees it. */
char *kube_unit_id(const struct kube_unit *unit, int64_t copy);

/* Marks the unit unhealthy. An earlier fault is kept. */
void kube_unit_fail(struct kube_unit *unit, const char *fault);

/* Fails unless `more` fits on the shared unit beside `used`. `asker` is "pod" or "claim". */
MUST_USE int kube_unit_check_room(const struct kube_unit *unit, const struct kube_load *used,
                                  const struct kube_load *more, const char *asker,
                                  struct error *err);
