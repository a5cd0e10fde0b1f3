#include "inventory/unaccounted.h"

#include <sys/param.h>

static struct unaccounted_rule default_rule(const struct node *node, const struct gpu *gpu,
                                            int64_t size_mib)
{
    /* Half a card is more than a desktop takes. */
    int64_t desktop_mib = MAX(size_mib / 2, DRIVER_SLACK_MIB);
    if (gpu->vendor == VENDOR_AMD)
        return (struct unaccounted_rule){
            desktop_mib, false, "a desktop's, since AMD's driver lists only programs that compute"};
    if (gpu->minor == UNKNOWN)
        return (struct unaccounted_rule){desktop_mib, false,
                                         "the Windows desktop's, which WSL2 does not list"};
    if (gpu->memory_is_numa_node && !node->in_container)
        return (struct unaccounted_rule){
            MAX(size_mib, DRIVER_SLACK_MIB), true,
            "pages that the kernel keeps after their process has ended, and gives up on demand"};
    return (struct unaccounted_rule){
        DRIVER_SLACK_MIB, false,
        "in use outside this container, or by a desktop that cannot be seen from here"};
}

struct unaccounted_rule unaccounted_rule(const struct node *node, const struct gpu *gpu,
                                         const struct mig_slice *slice, int64_t configured_mib)
{
    struct unaccounted_rule rule =
        default_rule(node, gpu, slice ? slice->memory_mib : gpu->memory_mib);
    if (configured_mib != UNKNOWN)
        rule.ignored_mib = configured_mib;
    return rule;
}

int64_t unaccounted_mib(const struct gpu *gpu)
{
    int64_t mib = gpu->memory_used_mib;
    if (mib == UNKNOWN || gpu->unified_memory)
        return UNKNOWN;
    for (size_t i = 0; i < gpu->process_count; i++)
        mib -= MAX(gpu->processes[i].memory_mib, 0);
    return MAX(mib, 0);
}
