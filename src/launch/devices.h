/* devices.h - the device nodes that a job must not open, and the filter that says so in cgroup v2.
 */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "request/grant.h"

struct devices {
    dev_t *numbers; /* of character devices */
    size_t count;
};

/* Adds the node of every card and MIG slice that `grant` lacks, whether `node` knows of it or only
 * `folder` (/dev) does. The caller frees `numbers`. */
void devices_not_granted(const char *folder, const struct node *node, const struct grant *grant,
                         struct devices *denied);

/* Attaches a filter to the cgroup v2 folder `cgroup`. It lasts as long as the cgroup. */
MUST_USE int devices_deny_v2(const char *cgroup, const struct devices *denied, struct error *err);

/* The same, in place of any filter of this `name` that is there. With NULL it only removes that. */
MUST_USE int devices_replace_filter(const char *cgroup, const char *name,
                                    const struct devices *denied, struct error *err);
