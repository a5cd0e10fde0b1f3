/* unaccounted.h - memory in use on a card that no listed process accounts for.
 *
 * Usually that is the work of another container, whose processes the driver does not list. On some
 * hosts it has a harmless cause. */
#pragma once
#include "inventory/node.h"

/* Older drivers count up to about this much of their own as used. */
#define DRIVER_SLACK_MIB 1024

struct unaccounted_rule {
    int64_t ignored_mib; /* up to this much leaves the card free */
    bool reclaimable;    /* a job can have even that much, so it is not kept from shares */
    const char *cause;   /* "it is probably ..." */
};

/* For a card, or its slice. `configured_mib` is `foreign.ignore_mib`, or UNKNOWN. */
struct unaccounted_rule unaccounted_rule(const struct node *node, const struct gpu *gpu,
                                         const struct mig_slice *slice, int64_t configured_mib);

/* What is in use on the card beyond its listed processes, or UNKNOWN. */
int64_t unaccounted_mib(const struct gpu *gpu);
