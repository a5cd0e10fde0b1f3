/* overrun.h - names, and under `stop` or `cap` ends, a container that takes more than its share. */
#pragma once
#include "kube/api/writer.h"
#include "kube/node/container_use.h"

/* Zero has measured nothing yet. */
struct kube_overruns {
    struct kube_container_uses uses;
    int64_t stops;
};

/* Call after each scan. Only the container's processes on that card are killed, as the kernel kills
 * those that take too much RAM. The pod's restart policy decides the rest. */
void kube_overruns_update(struct kube_overruns *overruns, const struct kube_device_state *state,
                          struct kube_writer *writer);

void kube_overruns_add_metrics(const struct kube_overruns *overruns, struct text *page);
