/* NVIDIA's backend, and beside it AMD's on a host that has that driver. */
#include "probe/probe.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "probe/backend.h"
#include "probe/kfd.h"
#include "probe/vendors.h"

/* At boot the amdgpu module may be loaded after we have started. */
#define AMD_LOOK_AGAIN_MS 5000

struct vendor_source {
    struct probe *probe;
    struct backend *backend;
    struct node *node; /* the latest scan, kept only once AMD's cards have been asked for */
    bool awaited;
};

struct probe {
    struct event_base *base;
    const struct host_identity *host;
    int64_t deadline_ms;
    probe_scan_fn *on_scan;
    void *context;
    bool released;

    struct vendor_source nvidia, amd;
    bool changed;
    struct probe_target amd_target; /* its `sysfs_root` is "" if AMD's cards are not wanted */
    bool amd_expected;
    int64_t amd_look_at_ms;
};

/* The caller's function comes last, since it may ask for more or free the probe. */
static void on_source_read(struct node *node, void *context)
{
    struct vendor_source *source = context;
    struct probe *probe = source->probe;
    source->awaited = false;
    if (node && *probe->amd_target.sysfs_root) {
        node_free(source->node);
        source->node = TAKE(node);
        probe->changed = true;
    }
    if (probe->nvidia.awaited || probe->amd.awaited)
        return;
    if (probe->changed && probe->amd.backend)
        node = vendors_join(probe->nvidia.node, probe->amd.node,
                            backend_sees_nvidia(probe->nvidia.backend));
    else if (probe->changed)
        node = node_copy(probe->nvidia.node);
    probe->changed = false;
    probe->on_scan(node, probe->context);
}

static void start_source(struct probe *probe, struct vendor_source *source,
                         const struct probe_target *target)
{
    source->probe = probe;
    source->backend =
        backend_new(probe->base, probe->host, target, probe->deadline_ms, on_source_read, source);
    backend_set_released(source->backend, probe->released);
}

struct probe *probe_new(struct event_base *base, const struct host_identity *host,
                        int64_t deadline_ms, probe_scan_fn *on_scan, void *context)
{
    struct probe *probe = xcalloc(1, sizeof *probe);
    *probe = (struct probe){base, host, deadline_ms, on_scan, .context = context};
    start_source(probe, &probe->nvidia, &(struct probe_target){.vendor = VENDOR_NVIDIA});
    return probe;
}

void probe_free(struct probe *probe)
{
    if (!probe)
        return;
    backend_free(probe->nvidia.backend);
    backend_free(probe->amd.backend);
    node_free(probe->nvidia.node);
    node_free(probe->amd.node);
    free(probe);
}

static void look_for_amd(struct probe *probe)
{
    if (probe->amd.backend || !*probe->amd_target.sysfs_root ||
        clock_steady_ms() < probe->amd_look_at_ms)
        return;
    probe->amd_look_at_ms = clock_steady_ms() + AMD_LOOK_AGAIN_MS;
    AUTO_FREE char *nodes = xasprintf("%s" KFD_NODES, probe->amd_target.sysfs_root);
    if (probe->amd_expected || access(nodes, F_OK) == 0)
        start_source(probe, &probe->amd, &probe->amd_target);
}

void probe_include_amd(struct probe *probe, const char *sysfs_root, const char *device_folder)
{
    if (!sysfs_root && probe->host->machine_file)
        return;
    probe->amd_target.vendor = VENDOR_AMD;
    STRING_COPY(probe->amd_target.sysfs_root, sysfs_root ? sysfs_root : SYSFS_ROOT);
    STRING_COPY(probe->amd_target.device_folder, device_folder);
    probe->amd_expected = sysfs_root != NULL;
    look_for_amd(probe);
}

static void remember_vendor(const struct vendor_source *source, const struct node *node,
                            enum vendor vendor)
{
    struct node *own = vendors_select(node, vendor);
    if (source->backend)
        backend_remember(source->backend, own);
    node_free(own);
}

void probe_remember(struct probe *probe, const struct node *node)
{
    remember_vendor(&probe->nvidia, node, VENDOR_NVIDIA);
    remember_vendor(&probe->amd, node, VENDOR_AMD);
}

void probe_read(struct probe *probe, struct scan_needs needs)
{
    if (probe->nvidia.awaited || probe->amd.awaited)
        return;
    look_for_amd(probe);
    struct vendor_source *sources[] = {&probe->nvidia, &probe->amd};
    for (size_t i = 0; i < ARRAY_LEN(sources) && sources[i]->backend; i++) {
        sources[i]->awaited = true;
        backend_read(sources[i]->backend, needs);
    }
}

void probe_set_released(struct probe *probe, bool released)
{
    probe->released = released;
    backend_set_released(probe->nvidia.backend, released);
    if (probe->amd.backend)
        backend_set_released(probe->amd.backend, released);
}

bool probe_has_let_go(const struct probe *probe)
{
    return backend_has_let_go(probe->nvidia.backend);
}

void probe_set_mode(struct probe *probe, const char *uuid, enum compute_mode mode,
                    probe_mode_fn *done, void *context)
{
    backend_set_mode(probe->nvidia.backend, uuid, mode, done, context);
}

bool probe_sees_nvidia(const struct probe *probe)
{
    return backend_sees_nvidia(probe->nvidia.backend);
}
