#include "kube/scheduler/informer.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "kube/api/watch.h"

struct kube_informer {
    struct kube_cache *cache;
    struct kube_watch *nodes, *pods;
    bool nodes_listed, pods_listed;
};

static void on_nodes_begin(void *context)
{
    ((struct kube_informer *)context)->cache->node_listing++;
}

static void on_node(const json_t *object, bool gone, void *context)
{
    struct kube_moment now = {clock_steady_ms(), clock_wall_ms()};
    kube_cache_see_node(((struct kube_informer *)context)->cache, object, gone, now);
}

static void on_nodes_listed(void *context)
{
    struct kube_informer *informer = context;
    kube_cache_prune_nodes(informer->cache);
    informer->nodes_listed = true;
}

static void on_pods_begin(void *context)
{
    ((struct kube_informer *)context)->cache->pod_listing++;
}

static void on_pod(const json_t *pod, bool gone, void *context)
{
    kube_cache_see_pod(((struct kube_informer *)context)->cache, pod, gone);
}

static void on_pods_listed(void *context)
{
    struct kube_informer *informer = context;
    kube_cache_prune_pods(informer->cache);
    informer->pods_listed = true;
}

struct kube_informer *kube_informer_new(struct event_base *base, struct kube_api *api,
                                        struct kube_cache *cache)
{
    struct kube_informer *informer = xcalloc(1, sizeof *informer);
    struct kube_watch_plan nodes = {.path = "/api/v1/nodes",
                                    .selector = "",
                                    .on_begin = on_nodes_begin,
                                    .on_object = on_node,
                                    .on_listed = on_nodes_listed,
                                    .context = informer};
    struct kube_watch_plan pods = {.path = "/api/v1/pods",
                                   .selector = "spec.nodeName!=," KUBE_LIVE_PODS,
                                   .on_begin = on_pods_begin,
                                   .on_object = on_pod,
                                   .on_listed = on_pods_listed,
                                   .context = informer};
    *informer = (struct kube_informer){.cache = cache,
                                       .nodes = kube_watch_new(base, api, &nodes),
                                       .pods = kube_watch_new(base, api, &pods)};
    return informer;
}

void kube_informer_free(struct kube_informer *informer)
{
    if (!informer)
        return;
    kube_watch_free(informer->nodes);
    kube_watch_free(informer->pods);
    free(informer);
}

bool kube_informer_has_listed(const struct kube_informer *informer)
{
    return informer->nodes_listed && informer->pods_listed;
}
