/* layout.h - which group each card is offered in. Pure.
 *
 * Nomad counts a grant under its group's name. A card that turned up in another group, or as
 * shares, would look free while a task still had it. So a card is placed once, when first seen, and
 * stays. */
#pragma once
#include "inventory/node.h"
#include "nomad/options.h"

#define LAYOUT_VERSION 1

/* The name of a pooled group that began with more than one model. */
#define MIXED_GROUP "mixed"

#define HOW_TO_REGROUP "drain the node, stop its agent and run `gpulot-nomad withdraw`"

#define MODEL_SIZE (GPU_NAME_SIZE + MIG_PROFILE_SIZE + 8)

/* A card or a MIG slice, with what must be remembered of it for when it does not answer. */
struct layout_entry {
    char uuid[GPU_UUID_SIZE];
    char card_uuid[GPU_UUID_SIZE]; /* the same as `uuid`, but for a slice */
    char group[MODEL_SIZE];
    int64_t shares; /* 0 if it is offered whole */

    char model[MODEL_SIZE];
    char pci_bus_id[32];
    char mig_profile[MIG_PROFILE_SIZE];
    int64_t memory_mib;
    bool unified_memory;
    int capability_major, capability_minor;
};

/* Zero is the empty layout. */
struct layout {
    enum grouping grouping;
    struct layout_entry *entries;
    size_t entry_count;
};

/* Fails with ERROR_REFUSED if `options` would have placed some member otherwise. */
MUST_USE int layout_check(const struct layout *layout, const struct options *options,
                          struct error *err);

/* Whether this is a card that we serve, and enough is known of it. */
bool layout_can_place(const struct gpu *gpu);

/* Places the cards and slices of `node` that are new, refreshes what is remembered of the others,
 * and forgets slices that have been destroyed. Returns whether anything changed. */
bool layout_update(struct layout *layout, const struct options *options, const struct node *node);

/* False for a member that is ignored, and for a card while it is cut into MIG slices. */
bool layout_offers(const struct layout *layout, const struct options *options,
                   const struct layout_entry *entry);

void layout_clear(struct layout *layout);

json_t *layout_to_json(const struct layout *layout);
MUST_USE int layout_from_json(json_t *document, struct layout *layout, struct error *err);
