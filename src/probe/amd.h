/* amd.h - a reading of AMD's cards. This runs in the probe's child, since some of sysfs's files ask
 * the card itself and may hang. */
#pragma once
#include "probe/kfd.h"
#include "probe/wire.h"

/* Start with `progress` set, and the rest zero. */
struct amd_enumerator {
    struct progress *progress;
    struct kfd_topology topology;
    int64_t recount_at_ms;
};

/* Always gives a node, with nothing of the host in it. A skipped card has only its lasting facts.
 */
struct node *amd_read(struct amd_enumerator *amd, const struct probe_request *request);
