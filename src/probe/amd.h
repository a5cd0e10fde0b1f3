/* amd.h - scans AMD's cards. Runs in the probe's child, since some sysfs files may hang. */
#pragma once
#include "probe/kfd.h"
#include "probe/wire.h"

/* Start with `progress` set, and the rest zero. */
struct amd_enumerator {
    struct progress *progress;
    struct kfd_topology topology;
    int64_t recount_at_ms;
};

/* Always returns a node, without the host's own facts. A skipped card has only its static facts. */
struct node *amd_read(struct amd_enumerator *amd, const struct probe_request *request);
