/* container_use.h - how much of each card every running container holds, and how much it uses.
 *
 * The driver lists processes by their pids on the host, so this works only in the host's PID
 * namespace. A process's cgroup names its container. */
#pragma once
#include "base/process.h"
#include "kube/device/device_state.h"

/* One container on one card or slice. */
struct kube_container_use {
    char pod[320], pod_uid[64]; /* NAMESPACE/NAME */
    struct kube_running_container container;
    char uuid[GPU_UUID_SIZE];
    int64_t share_mib; /* UNKNOWN if nothing limits it here; 0 if its shares are on other cards */
    int64_t used_mib;  /* UNKNOWN unless the driver gave a size for a process of it */
    struct process *processes;
    size_t process_count;

    int64_t over_since_ms; /* these are for the caller to keep */
    bool warned, stopped;
};

/* Zero is the empty list. */
struct kube_container_uses {
    struct kube_container_use *items;
    size_t count;
};

/* From the last scan, which must have listed processes. */
struct kube_container_uses kube_container_uses_measure(const struct kube_device_state *state);

/* NULL if there is none. */
struct kube_container_use *kube_container_uses_find(const struct kube_container_uses *uses,
                                                    const char *container_id, const char *uuid);
void kube_container_uses_clear(struct kube_container_uses *uses);
