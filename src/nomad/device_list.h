/* device_list.h - the device groups that Nomad is told of at one moment. Pure. */
#pragma once
#include "health/health.h"
#include "nomad/layout.h"

#define DEVICE_VENDOR "nvidia"
#define WHOLE_TYPE "gpu"
#define SHARE_TYPE "gpu-share"

/* What Nomad allocates: a whole card or slice, or one share of it. */
struct device {
    char id[GPU_UUID_SIZE + 24]; /* UUID, or UUID::N */
    const struct layout_entry *entry;
    struct verdict verdict;
};

struct group {
    const char *type, *name;
    struct device *devices; /* never empty; a card's shares are adjacent */
    size_t device_count;
    json_t *attributes; /* see attributes.h */
};

struct device_list {
    struct group *groups;
    size_t group_count;
};

/* Fails, with the reason, if the plugin may not hand out this card or slice. */
typedef int device_admit_fn(const struct layout_entry *entry, void *context, struct error *err);

/* Calls `admit` for each entry that is offered, even an unhealthy one. The list points into
 * `layout`, and is valid until the layout is next updated. */
struct device_list device_list_make(const struct layout *layout, const struct options *options,
                                    const struct node *node, device_admit_fn *admit, void *context);
void device_list_clear(struct device_list *list);

/* NULL if there is no such device. */
const struct device *device_list_find(const struct device_list *list, const char *id);

/* The memory of one of the entry's devices, or UNKNOWN. */
int64_t device_memory_mib(const struct layout_entry *entry);

/* An array of groups with their attributes and devices, as `preview --json` prints it. */
json_t *device_list_to_json(const struct device_list *list);
