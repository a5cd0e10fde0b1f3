#include "kube/scheduler/gauges.h"

#include "base/prometheus.h"

#define VOLCANO "volcano_vgpu_device_"
#define SKIPPED "gpulot_kube_node_skipped"

enum figure { FIGURE_SLOTS, FIGURE_MEMORY, FIGURE_CORES, FIGURE_SIZE };

static const struct family {
    const char *name, *help;
    enum figure figure;
    bool by_pod;
} families[] = {
    {VOLCANO "shared_number", "Containers on the card.", FIGURE_SLOTS, false},
    {VOLCANO "allocated_memory", "MiB of the card that are granted.", FIGURE_MEMORY, false},
    {VOLCANO "allocated_cores", "Percent of its cores that are granted.", FIGURE_CORES, false},
    {VOLCANO "memory_limit", "MiB that the card has.", FIGURE_SIZE, false},
    {VOLCANO "memory_allocation_for_a_certain_pod", "MiB granted to a pod.", FIGURE_MEMORY, true},
    {VOLCANO "core_allocation_for_a_certain_pod", "Cores granted to a pod.", FIGURE_CORES, true},
};

static double figure_of(const struct kube_load *load, enum figure figure)
{
    if (figure == FIGURE_SLOTS)
        return (double)load->slots;
    return (double)(figure == FIGURE_MEMORY ? load->memory_mib : load->cores);
}

static void add_cards(struct text *page, const struct family *family,
                      const struct kube_node_info *info)
{
    for (size_t i = 0; i < info->report.count; i++) {
        const struct kube_card *card = &info->report.cards[i];
        double value = family->figure == FIGURE_SIZE ? (double)card->memory_mib
                                                     : figure_of(&info->used[i], family->figure);
        metric_add(page, family->name, value, "devID", card->uuid, "NodeName", info->name, NULL);
    }
}

/* With Volcano's labels alone, pods of one name in two namespaces would share a series. */
static void add_pods(struct text *page, const struct family *family,
                     const struct kube_node_info *info)
{
    const struct kube_pod_info *pod_info;
    LIST_FOREACH (pod_info, &info->pods, neighbours) {
        char name[320], *pod = name;
        STRING_COPY(name, pod_info->name);
        const char *space = strsep(&pod, "/");
        for (size_t i = 0; pod_info->bind_state >= KUBE_BOUND && i < pod_info->loads.count; i++) {
            const struct kube_load *load = &pod_info->loads.cards[i];
            metric_add(page, family->name, figure_of(load, family->figure), "devID", load->uuid,
                       "NodeName", info->name, "podName", pod ? pod : "", "podNamespace", space,
                       NULL);
        }
    }
}

void kube_gauges_add(struct text *page, const struct kube_cache *cache, int64_t now_ms)
{
    const struct kube_node_info *info;
    for (const struct family *family = families; family < families + ARRAY_LEN(families);
         family++) {
        metric_begin(page, family->name, family->help);
        TAILQ_FOREACH (info, &cache->infos, siblings)
            (family->by_pod ? add_pods : add_cards)(page, family, info);
    }
    metric_begin(page, SKIPPED, "A node that is given no shares, and why.");
    TAILQ_FOREACH (info, &cache->infos, siblings) {
        const char *obstacle = kube_node_info_obstacle(info, now_ms);
        if (obstacle)
            metric_add(page, SKIPPED, 1, "NodeName", info->name, "reason", obstacle, NULL);
    }
}
