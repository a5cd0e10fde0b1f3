/* ledger.h - the cluster's shared cards, and the pods on each. Pure: it is told the time. */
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

enum kube_standing {
    KUBE_RESERVED, /* a pod that kube-scheduler is likely to bind here */
    KUBE_BINDING,  /* its Binding is on its way, or may have landed */
    KUBE_BOUND,    /* its Binding was accepted */
    KUBE_SEEN,     /* the API server has shown it on its node */
};

struct kube_tenant {
    char *uid, *name;
    struct kube_site *site;
    struct kube_loads loads;
    enum kube_standing standing;
    int64_t until_ms; /* when it lapses, unless it is bound or seen */
    uint64_t listing; /* the last that began before it was known to be there */
    LIST_ENTRY(kube_tenant) neighbours, unseen;
};

/* A node that has a Node object, or tenants. */
struct kube_site {
    char *name;
    bool exists;
    struct kube_report report;
    char *report_text, *heartbeat_text; /* as last read */
    char *report_fault, *heartbeat_fault;
    int64_t silent_at_ms;
    uint64_t listing;
    LIST_HEAD(, kube_tenant) tenants;
    TAILQ_ENTRY(kube_site) siblings;

    struct node *node;      /* the report as the engine takes it, under a short, unique name */
    struct kube_load *used; /* of each card of the report */
    struct pool *pool;      /* for seat.c to keep; dropped with every change */
};

struct kube_ledger {
    const struct kube_names *names;
    struct map sites_by_name, tenants_by_uid;
    TAILQ_HEAD(, kube_site) sites;
    LIST_HEAD(, kube_tenant) unseen;
    uint64_t node_listing, pod_listing, serial;
};

struct kube_ledger *kube_ledger_new(const struct kube_names *names);
void kube_ledger_free(struct kube_ledger *ledger);

/* Take in what a watch shows. A pod keeps the shares that it was first known to have. */
void kube_ledger_see_node(struct kube_ledger *ledger, const json_t *object, bool gone,
                          struct kube_moment now);
void kube_ledger_see_pod(struct kube_ledger *ledger, const json_t *pod, bool gone);

/* Add 1 to `node_listing` or `pod_listing` when a listing begins, and call these when it ends. They
 * forget what it should have shown and did not. */
void kube_ledger_prune_nodes(struct kube_ledger *ledger);
void kube_ledger_prune_pods(struct kube_ledger *ledger);

/* Adds a reserved tenant, in place of any with this UID. Takes `loads`. */
struct kube_tenant *kube_ledger_charge(struct kube_ledger *ledger, struct kube_site *site,
                                       const char *uid, const char *name, struct kube_loads loads);

/* Accepts NULL. */
void kube_ledger_release(struct kube_ledger *ledger, struct kube_tenant *tenant);

/* Releases the tenants that have lapsed. */
void kube_ledger_expire(struct kube_ledger *ledger, int64_t now_ms);

/* Why no pod may go to `site`, which may be NULL; or NULL if one may. */
const char *kube_site_obstacle(const struct kube_site *site, int64_t now_ms);
