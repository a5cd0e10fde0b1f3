/* offer.h - the device groups that Nomad is told of at one moment. Pure. */
#pragma once
#include "health/health.h"
#include "nomad/layout.h"

#define OFFER_VENDOR "nvidia"
#define WHOLE_TYPE "gpu"
#define SHARE_TYPE "gpu-share"

/* What Nomad hands out: a whole member, or one share of it. */
struct device {
    char id[GPU_UUID_SIZE + 24]; /* UUID, or UUID::N */
    const struct member *member;
    struct verdict verdict;
};

struct group {
    const char *type, *name;
    struct device *devices; /* never empty; a member's shares are next to each other */
    size_t device_count;
    json_t *attributes; /* see attributes.h */
};

struct offer {
    struct group *groups;
    size_t group_count;
};

/* Returns -1, and says why, if this member is not ours to hand out. */
typedef int offer_gate_fn(const struct member *member, void *context, struct error *err);

/* Asks `gate` about each member that is offered, sick ones too. The offer points into `layout`, and
 * so lasts only until that is next updated. */
struct offer offer_make(const struct layout *layout, const struct options *options,
                        const struct node *node, offer_gate_fn *gate, void *context);
void offer_clear(struct offer *offer);

/* NULL if there is no such device. */
const struct device *offer_find(const struct offer *offer, const char *id);

/* The memory that one of the member's devices stands for, or UNKNOWN. */
int64_t device_memory_mib(const struct member *member);

/* [{"vendor", "type", "name", "attributes", "devices": [{"id", "healthy", "reason", "model",
 * "pci_bus_id"}]}] */
json_t *offer_to_json(const struct offer *offer);
