/* cache.h - the cluster's shared cards, and the pods on each. Pure: the caller passes the time. */
#pragma once
#include <sys/queue.h>

#include "base/map.h"
#include "kube/share/assignment.h"
#include "kube/share/report.h"
#include "place/pool.h"

/* A node is silent once it has missed this many heartbeats. */
#define KUBE_MISSED_HEARTBEATS 3

struct kube_moment {
    int64_t steady_ms, wall_ms;
};

enum kube_bind_state {
    KUBE_NOMINATED, /* a pod that waits here for the pods that it has preempted to end */
    KUBE_RESERVED,  /* a pod that kube-scheduler is likely to bind here */
    KUBE_BINDING,   /* its Binding is on its way, or may have landed */
    KUBE_BOUND,     /* its Binding was accepted */
    KUBE_SEEN,      /* the API server has shown it on its node */
};

struct kube_pod_info {
    char *uid, *name;
    struct kube_node_info *info;
    struct kube_loads loads;
    enum kube_bind_state bind_state;
    int64_t priority;
    bool preemptible;           /* our scheduler placed it */
    bool leaving;               /* it has been evicted or deleted, and has yet to end */
    bool uncounted;             /* it runs on cards that its annotations do not name */
    int64_t protected_until_ms; /* its eviction was refused, and is not tried again before this */
    int64_t until_ms;           /* when it expires, unless it is bound or seen */
    uint64_t listing;           /* the last listing that began before the pod was known */
    LIST_ENTRY(kube_pod_info) neighbours, unseen;
};

/* A node that has a Node object, or pods. */
struct kube_node_info {
    char *name;
    bool exists;
    struct kube_report report;
    char *report_text, *topology_text, *heartbeat_text; /* as last read */
    char *report_fault, *heartbeat_fault;
    int64_t silent_at_ms;
    bool has_uncounted_pod;
    uint64_t listing;
    LIST_HEAD(, kube_pod_info) pods;
    TAILQ_ENTRY(kube_node_info) siblings;

    struct node *node;      /* the report as placement's input, under a short, unique name */
    struct kube_load *used; /* of each card of the report */
    struct pool *pool;      /* cached by fit.c; dropped at every change */
};

struct kube_cache {
    const struct kube_config *config;
    struct map nodes_by_name, pods_by_uid;
    TAILQ_HEAD(, kube_node_info) infos;
    LIST_HEAD(, kube_pod_info) unseen;
    uint64_t node_listing, pod_listing, serial;
};

struct kube_cache *kube_cache_new(const struct kube_config *config);
void kube_cache_free(struct kube_cache *cache);

/* Apply a watch's event. A pod keeps the shares that it was first known to have. */
void kube_cache_see_node(struct kube_cache *cache, const json_t *object, bool gone,
                         struct kube_moment now);
void kube_cache_see_pod(struct kube_cache *cache, const json_t *pod, bool gone);

/* Add 1 to `node_listing` or `pod_listing` when a listing begins, and call these when it ends. They
 * drop the entries that the listing should have shown but did not. */
void kube_cache_prune_nodes(struct kube_cache *cache);
void kube_cache_prune_pods(struct kube_cache *cache);

/* Adds a pod as KUBE_RESERVED, replacing any with this UID. Takes `loads`. */
struct kube_pod_info *kube_cache_charge(struct kube_cache *cache, struct kube_node_info *info,
                                        const char *uid, const char *name, struct kube_loads loads);

/* Accepts NULL. */
void kube_cache_release(struct kube_cache *cache, struct kube_pod_info *pod_info);

/* Releases the pods whose `until_ms` has passed. */
void kube_cache_expire(struct kube_cache *cache, int64_t now_ms);

/* Why the node can take no pod, or NULL if it can. `info` may be NULL. */
const char *kube_node_info_obstacle(const struct kube_node_info *info, int64_t now_ms);
