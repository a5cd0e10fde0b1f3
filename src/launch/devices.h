/* devices.h - the device nodes that a job must not open. */
#pragma once
#include <sys/types.h>

#include "request/grant.h"

struct devices {
    dev_t *numbers; /* of character devices */
    size_t count;
};

/* Where the host describes its devices. */
struct device_roots {
    const char *dev;  /* /dev */
    const char *sys;  /* /sys, or NULL if that does not describe these cards */
    const char *proc; /* /proc */
};

/* Adds the nodes of every card and MIG slice that `grant` lacks, whether `node` knows of it or only
 * the host's folders do. The caller frees `numbers`. */
void devices_not_granted(const struct device_roots *roots, const struct node *node,
                         const struct grant *grant, struct devices *denied);
