#include "kube/scheduler/cache.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "kube/common/object.h"
#include "kube/share/topology.h"

struct kube_cache *kube_cache_new(const struct kube_config *config)
{
    struct kube_cache *cache = xcalloc(1, sizeof *cache);
    cache->config = config;
    TAILQ_INIT(&cache->infos);
    return cache;
}

static void recount(struct kube_node_info *info)
{
    pool_free(TAKE(info->pool));
    free(info->used);
    info->used = xcalloc(info->report.count, sizeof *info->used);
    info->has_uncounted_pod = false;
    const struct kube_pod_info *pod_info;
    LIST_FOREACH (pod_info, &info->pods, neighbours) {
        info->has_uncounted_pod |= pod_info->uncounted;
        for (size_t i = 0; i < pod_info->loads.count; i++) {
            const struct kube_load *load = &pod_info->loads.cards[i];
            const struct kube_card *card = kube_report_find(&info->report, load->uuid);
            if (card)
                kube_load_add(&info->used[card - info->report.cards], load);
        }
    }
}

static struct kube_node_info *node_info_named(struct kube_cache *cache, const char *name)
{
    struct kube_node_info *info = map_get(&cache->nodes_by_name, name);
    if (info)
        return info;
    info = xcalloc(1, sizeof *info);
    info->name = xstrdup(name);
    map_put(&cache->nodes_by_name, name, info);
    TAILQ_INSERT_TAIL(&cache->infos, info, siblings);
    return info;
}

static void drop_if_unused(struct kube_cache *cache, struct kube_node_info *info)
{
    if (info->exists || !LIST_EMPTY(&info->pods))
        return;
    map_remove(&cache->nodes_by_name, info->name);
    TAILQ_REMOVE(&cache->infos, info, siblings);
    pool_free(info->pool);
    node_free(info->node);
    kube_report_clear(&info->report);
    free(info->used);
    free(info->name);
    free(info->report_text);
    free(info->topology_text);
    free(info->heartbeat_text);
    free(info->report_fault);
    free(info->heartbeat_fault);
    free(info);
}

static void remove_pod_info(struct kube_cache *cache, struct kube_pod_info *pod_info)
{
    map_remove(&cache->pods_by_uid, pod_info->uid);
    LIST_REMOVE(pod_info, neighbours);
    if (pod_info->bind_state != KUBE_SEEN)
        LIST_REMOVE(pod_info, unseen);
    kube_loads_clear(&pod_info->loads);
    free(pod_info->uid);
    free(pod_info->name);
    free(pod_info);
}

void kube_cache_release(struct kube_cache *cache, struct kube_pod_info *pod_info)
{
    if (!pod_info)
        return;
    struct kube_node_info *info = pod_info->info;
    remove_pod_info(cache, pod_info);
    recount(info);
    drop_if_unused(cache, info);
}

struct kube_pod_info *kube_cache_charge(struct kube_cache *cache, struct kube_node_info *info,
                                        const char *uid, const char *name, struct kube_loads loads)
{
    struct kube_pod_info *pod_info = xcalloc(1, sizeof *pod_info);
    *pod_info = (struct kube_pod_info){.uid = xstrdup(uid),
                                       .name = xstrdup(name),
                                       .info = info,
                                       .loads = loads,
                                       .bind_state = KUBE_RESERVED};
    LIST_INSERT_HEAD(&info->pods, pod_info, neighbours);
    LIST_INSERT_HEAD(&cache->unseen, pod_info, unseen);
    kube_cache_release(cache, map_get(&cache->pods_by_uid, uid));
    map_put(&cache->pods_by_uid, pod_info->uid, pod_info);
    recount(info);
    return pod_info;
}

/* False if *kept already is `text`. */
static bool keep_text(char **kept, const char *text)
{
    if (*kept && string_equal(*kept, text))
        return false;
    free(*kept);
    *kept = xstrdup(text);
    return true;
}

static void read_report(struct kube_cache *cache, struct kube_node_info *info)
{
    struct error err = {0};
    kube_report_clear(&info->report);
    free(TAKE(info->report_fault));
    if (kube_report_parse(&info->report, info->report_text, &err) < 0) {
        kube_report_clear(&info->report);
        info->report_fault = xstrdup(err.text);
    }
    recount(info);
    node_free(info->node);
    /* A Node's name may be longer than a host's. */
    char name[HOST_NAME_SIZE];
    if (strlen(info->name) < sizeof name)
        STRING_COPY(name, info->name);
    else
        snprintf(name, sizeof name, "%.40s~%" PRIu64, info->name, ++cache->serial);
    info->node = node_new(name, info->report.count);
    for (size_t i = 0; i < info->report.count; i++) {
        const struct kube_card *card = &info->report.cards[i];
        struct gpu *gpu = &info->node->gpus[i];
        STRING_COPY(gpu->uuid, card->uuid);
        STRING_COPY(gpu->name, card->name);
        gpu->memory_mib = card->memory_mib;
        gpu->compute_mode = COMPUTE_MODE_DEFAULT;
        gpu->health = card->healthy ? HEALTH_HEALTHY : HEALTH_UNHEALTHY;
    }
    kube_topology_apply(info->node, info->topology_text);
}

/* Trust the node's clock only for a heartbeat that we did not see arrive. */
static void read_heartbeat(struct kube_node_info *info, bool arrived, struct kube_moment now)
{
    struct kube_heartbeat heartbeat;
    struct error err = {0};
    free(TAKE(info->heartbeat_fault));
    if (kube_heartbeat_parse(&heartbeat, info->heartbeat_text, &err) < 0) {
        info->heartbeat_fault = xstrdup(err.text);
        return;
    }
    int64_t age_ms = arrived ? 0 : MAX(now.wall_ms - heartbeat.sent_ms, 0);
    info->silent_at_ms = now.steady_ms - age_ms + KUBE_MISSED_HEARTBEATS * heartbeat.interval_ms;
}

void kube_cache_see_node(struct kube_cache *cache, const json_t *object, bool gone,
                         struct kube_moment now)
{
    struct kube_node_info *info = node_info_named(cache, kube_text(object, "metadata", "name"));
    bool known = info->exists;
    info->exists = !gone;
    info->listing = cache->node_listing;
    bool relinked = keep_text(&info->topology_text, kube_annotation(object, KUBE_TOPOLOGY_KEY));
    if (keep_text(&info->report_text, kube_annotation(object, KUBE_REGISTER_KEY)) || relinked)
        read_report(cache, info);
    if (keep_text(&info->heartbeat_text, kube_annotation(object, KUBE_HEARTBEAT_KEY)))
        read_heartbeat(info, known, now);
    drop_if_unused(cache, info);
}

/* HAMi's pods count their cards as nvidia.com/gpu, whatever our own names are. */
static bool asks_for_whole_cards(const json_t *pod)
{
    size_t i;
    json_t *container;
    json_array_foreach (kube_field(pod, "spec", "containers"), i, container) {
        if (json_object_get(kube_field(container, "resources", "limits"), KUBE_WHOLE_RESOURCE))
            return true;
    }
    return false;
}

static bool counts_cards(const struct kube_pod_request *wanted)
{
    for (size_t i = 0; i < wanted->ask_count; i++) {
        if (wanted->asks[i].count_name)
            return true;
    }
    return false;
}

static struct kube_pod_info *adopt(struct kube_cache *cache, const json_t *pod, const char *node)
{
    AUTO_POD_REQUEST struct kube_pod_request wanted = {0};
    bool readable = kube_pod_request_read(&wanted, pod, &cache->config->names, NULL) == 0;
    if (readable && !wanted.ask_count && !asks_for_whole_cards(pod))
        return NULL;
    struct kube_loads loads = {0};
    bool counted = kube_loads_of_pod(&loads, pod, &wanted);
    /* Our plugin starts no pod that lacks a grant, so this one got its cards from another. */
    if (!counted && !(counts_cards(&wanted) && *kube_text(pod, "status", "startTime")))
        return NULL;
    AUTO_FREE char *name = kube_object_name(pod);
    struct kube_pod_info *pod_info = kube_cache_charge(
        cache, node_info_named(cache, node), kube_text(pod, "metadata", "uid"), name, loads);
    pod_info->uncounted = !counted;
    pod_info->info->has_uncounted_pod |= !counted;
    return pod_info;
}

void kube_cache_see_pod(struct kube_cache *cache, const json_t *pod, bool gone)
{
    const char *node = kube_text(pod, "spec", "nodeName");
    struct kube_pod_info *pod_info =
        map_get(&cache->pods_by_uid, kube_text(pod, "metadata", "uid"));
    if (gone || !pod_info || pod_info->bind_state <= KUBE_RESERVED ||
        !string_equal(pod_info->info->name, node)) {
        kube_cache_release(cache, pod_info);
        pod_info = gone ? NULL : adopt(cache, pod, node);
    }
    if (!pod_info)
        return;
    if (pod_info->bind_state != KUBE_SEEN)
        LIST_REMOVE(pod_info, unseen);
    pod_info->bind_state = KUBE_SEEN;
    pod_info->listing = cache->pod_listing;
    pod_info->priority = kube_pod_priority(pod);
    pod_info->preemptible =
        string_equal(kube_text(pod, "spec", "schedulerName"), cache->config->scheduler_name);
    pod_info->leaving |= *kube_text(pod, "metadata", "deletionTimestamp") != '\0';
}

void kube_cache_prune_nodes(struct kube_cache *cache)
{
    for (struct kube_node_info *info = TAILQ_FIRST(&cache->infos), *next; info; info = next) {
        next = TAILQ_NEXT(info, siblings);
        info->exists &= info->listing == cache->node_listing;
        drop_if_unused(cache, info);
    }
}

static void prune_pods(struct kube_cache *cache, bool all)
{
    for (struct kube_node_info *info = TAILQ_FIRST(&cache->infos), *later; info; info = later) {
        later = TAILQ_NEXT(info, siblings);
        for (struct kube_pod_info *pod_info = LIST_FIRST(&info->pods), *next; pod_info;
             pod_info = next) {
            next = LIST_NEXT(pod_info, neighbours);
            if (all ||
                (pod_info->bind_state >= KUBE_BOUND && pod_info->listing != cache->pod_listing))
                remove_pod_info(cache, pod_info);
        }
        recount(info);
        info->exists &= !all;
        drop_if_unused(cache, info);
    }
}

void kube_cache_prune_pods(struct kube_cache *cache)
{
    prune_pods(cache, false);
}

void kube_cache_free(struct kube_cache *cache)
{
    if (!cache)
        return;
    prune_pods(cache, true);
    map_clear(&cache->nodes_by_name, NULL);
    map_clear(&cache->pods_by_uid, NULL);
    free(cache);
}

void kube_cache_expire(struct kube_cache *cache, int64_t now_ms)
{
    for (struct kube_pod_info *pod_info = LIST_FIRST(&cache->unseen), *next; pod_info;
         pod_info = next) {
        next = LIST_NEXT(pod_info, unseen);
        if (pod_info->bind_state < KUBE_BOUND && pod_info->until_ms <= now_ms)
            kube_cache_release(cache, pod_info);
    }
}

const char *kube_node_info_obstacle(const struct kube_node_info *info, int64_t now_ms)
{
    if (!info || !info->exists)
        return "gpulot has not seen this node";
    if (info->report_fault)
        return info->report_fault;
    if (info->heartbeat_fault)
        return info->heartbeat_fault;
    if (info->has_uncounted_pod)
        return "a pod that another plugin started there has cards that no annotation names";
    return now_ms >= info->silent_at_ms ? "its gpulot-kube node has stopped reporting" : NULL;
}
