#include "kube/node/overrun.h"

#include <inttypes.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/prometheus.h"
#include "inventory/unaccounted.h"

#define CONTAINER "gpulot_kube_container_"

static int64_t overrun_mib(const struct kube_container_use *use)
{
    if (use->share_mib == UNKNOWN || use->used_mib == UNKNOWN)
        return UNKNOWN;
    return MAX(use->used_mib - use->share_mib, 0);
}

static void tell(const struct kube_container_use *use, struct kube_writer *writer,
                 const char *reason, const char *ending)
{
    AUTO_FREE char *message =
        xasprintf("container %s has %" PRId64 " MiB on %s, where its share is %" PRId64 " MiB%s",
                  use->container.name, use->used_mib, use->uuid, use->share_mib, ending);
    log_notice("%s: %s", use->pod, message);
    kube_writer_event(writer, &(struct kube_event){use->pod, use->pod_uid, true, reason, message});
}

static void judge(struct kube_overruns *overruns, struct kube_container_use *use,
                  const struct shares_config *config, struct kube_writer *writer)
{
    if (overrun_mib(use) > 0 && !use->warned)
        tell(use, writer, "GPUShareOverrun", "");
    use->warned |= overrun_mib(use) > 0;

    /* The cap cannot see what the driver takes for each process's context. */
    int64_t allowed_mib =
        config->level == SHARE_CAP ? (int64_t)use->process_count * DRIVER_SLACK_MIB : 0;
    int64_t now_ms = clock_steady_ms();
    if (config->level < SHARE_STOP || overrun_mib(use) <= allowed_mib) {
        use->over_since_ms = 0;
        use->stopped = false;
        return;
    }
    if (!use->over_since_ms)
        use->over_since_ms = now_ms;
    if (now_ms - use->over_since_ms < config->grace_s * 1000)
        return;
    if (!use->stopped)
        tell(use, writer, "GPUShareOverrunKilled", "; killing its processes on that card");
    overruns->stops += !use->stopped;
    use->stopped = true;
    for (size_t i = 0; i < use->process_count; i++)
        process_signal(use->processes[i], SIGKILL);
}

void kube_overruns_update(struct kube_overruns *overruns, const struct kube_device_state *state,
                          struct kube_writer *writer)
{
    AUTO(kube_container_uses_clear) struct kube_container_uses before = overruns->uses;
    overruns->uses = kube_container_uses_measure(state);
    for (size_t i = 0; i < overruns->uses.count; i++) {
        struct kube_container_use *use = &overruns->uses.items[i];
        const struct kube_container_use *old =
            kube_container_uses_find(&before, use->container.id, use->uuid);
        if (old) {
            use->over_since_ms = old->over_since_ms;
            use->warned = old->warned;
            use->stopped = old->stopped;
        }
        judge(overruns, use, &state->program->config->shares, writer);
    }
}

static int64_t used_mib(const struct kube_container_use *use)
{
    return use->used_mib;
}

static int64_t share_mib(const struct kube_container_use *use)
{
    return use->share_mib;
}

void kube_overruns_add_metrics(const struct kube_overruns *overruns, struct text *page)
{
    static const struct {
        const char *name, *help;
        int64_t (*read_mib)(const struct kube_container_use *use);
    } families[] = {
        {CONTAINER "memory_used_bytes", "What a container's processes have of a card.", used_mib},
        {CONTAINER "memory_share_bytes", "A container's share of a card.", share_mib},
        {CONTAINER "memory_overrun_bytes", "How far a container is over its share.", overrun_mib},
    };
    for (size_t family = 0; family < ARRAY_LEN(families); family++) {
        metric_begin(page, families[family].name, families[family].help);
        for (size_t i = 0; i < overruns->uses.count; i++) {
            const struct kube_container_use *use = &overruns->uses.items[i];
            const char *slash = strchr(use->pod, '/');
            AUTO_FREE char *space = xstrndup(use->pod, (size_t)(slash - use->pod));
            int64_t value_mib = families[family].read_mib(use);
            if (value_mib != UNKNOWN)
                metric_add(page, families[family].name, (double)value_mib * (1 << 20), "namespace",
                           space, "pod", slash + 1, "container", use->container.name, "uuid",
                           use->uuid, NULL);
        }
    }
    metric_single(page, CONTAINER "stops_total", "Containers killed for overrunning a share.",
                  (double)overruns->stops);
}
