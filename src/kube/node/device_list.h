/* device_list.h - a host's cards as the kubelet's devices. Pure: no I/O, clock or globals.
 *
 * A device's id is its unit's UUID if that is offered whole, UUID::N for a replica of a time-sliced
 * one, and UUID::sN for a slot of a shared one. Slots are only counted: the kubelet may pick any,
 * and it is the scheduler that picks the card. The kubelet stores ids, so they never change. */
#pragma once
#include "config/kubernetes.h"
#include "kube/common/option_values.h"
#include "kube/share/report.h"

#define KUBE_SLOT_MARK "::s"

/* A card or a MIG slice. */
struct kube_unit {
    char uuid[GPU_UUID_SIZE], card_uuid[GPU_UUID_SIZE], name[GPU_NAME_SIZE];
    char index[32]; /* 2, or 2:0 for a slice */
    int minor, numa_node;
    int64_t memory_mib;
    enum kube_use use;
    int64_t copies;    /* its devices */
    char family[80];   /* its resource if it were whole: nvidia.com/mig-1g.5gb */
    char resource[96]; /* "" if it is shared, and so under each name for a count */
    char fault[256];   /* "" exactly when it is healthy */
};

/* Zero is the empty offer. */
struct kube_device_list {
    struct kube_unit *units;
    size_t count;
    const struct strings *count_names;
};

/* Refuses settings under which one resource would mean two things. */
MUST_USE int kube_device_list_check(const struct kube_options *options,
                                    const struct kube_config *config, struct error *err);

/* Whether these settings share any card that they may meet. */
bool kube_device_list_may_share(const struct kube_config *config);

/* Borrows `config`. */
struct kube_device_list kube_device_list_make(const struct node *node,
                                              const struct kube_options *options,
                                              const struct kube_config *config);
void kube_device_list_clear(struct kube_device_list *list);

/* Adds the resources that have a device. */
void kube_device_list_resources(const struct kube_device_list *list, struct strings *resources);

/* Its shared units. One whose size is unknown is left out. */
struct kube_report kube_device_list_report(const struct kube_device_list *list);

/* The unit with this UUID, or NULL. */
const struct kube_unit *kube_device_list_unit(const struct kube_device_list *list,
                                              const char *uuid);

/* The unit that `resource` has a device with this id for, or NULL. */
const struct kube_unit *kube_device_list_find(const struct kube_device_list *list,
                                              const char *resource, const char *id);

bool kube_unit_is_in(const struct kube_device_list *list, const struct kube_unit *unit,
                     const char *resource);

/* The caller frees it. */
char *kube_unit_id(const struct kube_unit *unit, int64_t copy);

/* Makes it unhealthy, unless it already is. */
void kube_unit_fail(struct kube_unit *unit, const char *fault);
