/* layout.h - which group each card is offered in. Pure. Nomad counts a grant under its group's
 * name, so a card that moved to another group, or became shares, would look free while a task still
 * had it. A card's group is therefore fixed when the card is first seen. */
#pragma once
#include "inventory/node.h"
#include "nomad/options.h"

#define LAYOUT_VERSION 1

/* The name of a pooled group that began with more than one model. */
#define MIXED_GROUP "mixed"

#define HOW_TO_REGROUP "drain the node, stop its agent and run `gpulot-nomad withdraw`"

#define MODEL_SIZE (GPU_NAME_SIZE + MIG_PROFILE_SIZE + 8)

/* A card or a MIG slice, with the facts needed to list it while it does not answer. */
struct layout_entry {
    char uuid[GPU_UUID_SIZE];
    char card_uuid[GPU_UUID_SIZE]; /* the same as `uuid`, except for a slice */
    char group[MODEL_SIZE];
    int64_t shares; /* 0 if it is offered whole */

    char model[MODEL_SIZE];
    char pci_bus_id[32];
    char mig_profile[MIG_PROFILE_SIZE];
    int64_t memory_mib;
    int64_t reserved_mib; /* by the driver, and so in no share */
    bool unified_memory;
    int capability_major, capability_minor;
};

/* Zero is the empty layout. */
struct layout {
    enum grouping grouping;
    struct layout_entry *entries;
    size_t entry_count;
};

/* Fails with ERROR_REFUSED if `options` would have grouped some entry differently. */
MUST_USE int layout_check(const struct layout *layout, const struct options *options,
                          struct error *err);

/* Whether we serve this card, and know enough about it to choose its group. */
bool layout_can_place(const struct gpu *gpu);

/* Adds the new cards and slices of `node`, refreshes the other entries, and removes slices that
 * have been destroyed. Returns whether anything changed. */
bool layout_update(struct layout *layout, const struct options *options, const struct node *node);

/* False for an entry that is ignored, and for a card while it is cut into MIG slices. */
bool layout_offers(const struct layout *layout, const struct options *options,
                   const struct layout_entry *entry);

void layout_clear(struct layout *layout);

json_t *layout_to_json(const struct layout *layout);
MUST_USE int layout_from_json(json_t *document, struct layout *layout, struct error *err);
