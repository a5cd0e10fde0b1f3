#include "kube/scheduler/ledger.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "kube/object.h"

struct kube_ledger *kube_ledger_new(const struct kube_names *names)
{
    struct kube_ledger *ledger = xcalloc(1, sizeof *ledger);
    ledger->names = names;
    TAILQ_INIT(&ledger->sites);
    return ledger;
}

static void recount(struct kube_site *site)
{
    pool_free(TAKE(site->pool));
    free(site->used);
    site->used = xcalloc(site->report.count, sizeof *site->used);
    const struct kube_tenant *tenant;
    LIST_FOREACH (tenant, &site->tenants, neighbours) {
        for (size_t i = 0; i < tenant->loads.count; i++) {
            const struct kube_load *load = &tenant->loads.cards[i];
            const struct kube_card *card = kube_report_find(&site->report, load->uuid);
            if (card)
                kube_load_add(&site->used[card - site->report.cards], load);
        }
    }
}

static struct kube_site *site_named(struct kube_ledger *ledger, const char *name)
{
    struct kube_site *site = map_get(&ledger->sites_by_name, name);
    if (site)
        return site;
    site = xcalloc(1, sizeof *site);
    site->name = xstrdup(name);
    map_put(&ledger->sites_by_name, name, site);
    TAILQ_INSERT_TAIL(&ledger->sites, site, siblings);
    return site;
}

static void drop_if_unused(struct kube_ledger *ledger, struct kube_site *site)
{
    if (site->exists || !LIST_EMPTY(&site->tenants))
        return;
    map_remove(&ledger->sites_by_name, site->name);
    TAILQ_REMOVE(&ledger->sites, site, siblings);
    pool_free(site->pool);
    node_free(site->node);
    kube_report_clear(&site->report);
    free(site->used);
    free(site->name);
    free(site->report_text);
    free(site->heartbeat_text);
    free(site->report_fault);
    free(site->heartbeat_fault);
    free(site);
}

static void remove_tenant(struct kube_ledger *ledger, struct kube_tenant *tenant)
{
    map_remove(&ledger->tenants_by_uid, tenant->uid);
    LIST_REMOVE(tenant, neighbours);
    if (tenant->standing != KUBE_SEEN)
        LIST_REMOVE(tenant, unseen);
    kube_loads_clear(&tenant->loads);
    free(tenant->uid);
    free(tenant->name);
    free(tenant);
}

void kube_ledger_release(struct kube_ledger *ledger, struct kube_tenant *tenant)
{
    if (!tenant)
        return;
    struct kube_site *site = tenant->site;
    remove_tenant(ledger, tenant);
    recount(site);
    drop_if_unused(ledger, site);
}

struct kube_tenant *kube_ledger_charge(struct kube_ledger *ledger, struct kube_site *site,
                                       const char *uid, const char *name, struct kube_loads loads)
{
    struct kube_tenant *tenant = xcalloc(1, sizeof *tenant);
    *tenant = (struct kube_tenant){
        .uid = xstrdup(uid), .name = xstrdup(name), .site = site, .loads = loads};
    LIST_INSERT_HEAD(&site->tenants, tenant, neighbours);
    LIST_INSERT_HEAD(&ledger->unseen, tenant, unseen);
    kube_ledger_release(ledger, map_get(&ledger->tenants_by_uid, uid));
    map_put(&ledger->tenants_by_uid, tenant->uid, tenant);
    recount(site);
    return tenant;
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

static void read_report(struct kube_ledger *ledger, struct kube_site *site)
{
    struct error err = {0};
    kube_report_clear(&site->report);
    free(TAKE(site->report_fault));
    if (kube_report_parse(&site->report, site->report_text, &err) < 0) {
        kube_report_clear(&site->report);
        site->report_fault = xstrdup(err.text);
    }
    recount(site);
    node_free(site->node);
    /* A Node's name may be longer than a host's. */
    char name[HOST_NAME_SIZE];
    if (strlen(site->name) < sizeof name)
        STRING_COPY(name, site->name);
    else
        snprintf(name, sizeof name, "%.40s~%" PRIu64, site->name, ++ledger->serial);
    site->node = node_new(name, site->report.count);
    for (size_t i = 0; i < site->report.count; i++) {
        const struct kube_card *card = &site->report.cards[i];
        struct gpu *gpu = &site->node->gpus[i];
        STRING_COPY(gpu->uuid, card->uuid);
        STRING_COPY(gpu->name, card->name);
        gpu->memory_mib = card->memory_mib;
        gpu->compute_mode = COMPUTE_MODE_DEFAULT;
        gpu->health = card->healthy ? HEALTH_HEALTHY : HEALTH_UNHEALTHY;
    }
}

/* The node's clock is believed only of a heartbeat that we did not see arrive. */
static void read_heartbeat(struct kube_site *site, bool arrived, struct kube_moment now)
{
    struct kube_heartbeat heartbeat;
    struct error err = {0};
    free(TAKE(site->heartbeat_fault));
    if (kube_heartbeat_parse(&heartbeat, site->heartbeat_text, &err) < 0) {
        site->heartbeat_fault = xstrdup(err.text);
        return;
    }
    int64_t age_ms = arrived ? 0 : MAX(now.wall_ms - heartbeat.sent_ms, 0);
    site->silent_at_ms = now.steady_ms - age_ms + KUBE_MISSED_HEARTBEATS * heartbeat.interval_ms;
}

void kube_ledger_see_node(struct kube_ledger *ledger, const json_t *object, bool gone,
                          struct kube_moment now)
{
    struct kube_site *site = site_named(ledger, kube_text(object, "metadata", "name"));
    bool known = site->exists;
    site->exists = !gone;
    site->listing = ledger->node_listing;
    if (keep_text(&site->report_text, kube_annotation(object, KUBE_REGISTER_KEY)))
        read_report(ledger, site);
    if (keep_text(&site->heartbeat_text, kube_annotation(object, KUBE_HEARTBEAT_KEY)))
        read_heartbeat(site, known, now);
    drop_if_unused(ledger, site);
}

static struct kube_tenant *adopt(struct kube_ledger *ledger, const json_t *pod, const char *node)
{
    AUTO_DEMAND struct kube_demand demand = {0};
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    const char *text = kube_annotation(pod, KUBE_ASSIGNMENT_KEY);
    if (!*text || kube_demand_read(&demand, pod, ledger->names, NULL) < 0 ||
        kube_assignment_parse(&assignment, text, &demand, NULL) < 0)
        return NULL;
    AUTO_FREE char *name = kube_pod_name(pod);
    return kube_ledger_charge(ledger, site_named(ledger, node), kube_text(pod, "metadata", "uid"),
                              name, kube_loads_of(&assignment, &demand));
}

void kube_ledger_see_pod(struct kube_ledger *ledger, const json_t *pod, bool gone)
{
    const char *node = kube_text(pod, "spec", "nodeName");
    struct kube_tenant *tenant =
        map_get(&ledger->tenants_by_uid, kube_text(pod, "metadata", "uid"));
    if (gone || !tenant || tenant->standing == KUBE_RESERVED ||
        !string_equal(tenant->site->name, node)) {
        kube_ledger_release(ledger, tenant);
        tenant = gone ? NULL : adopt(ledger, pod, node);
    }
    if (!tenant)
        return;
    if (tenant->standing != KUBE_SEEN)
        LIST_REMOVE(tenant, unseen);
    tenant->standing = KUBE_SEEN;
    tenant->listing = ledger->pod_listing;
}

void kube_ledger_prune_nodes(struct kube_ledger *ledger)
{
    for (struct kube_site *site = TAILQ_FIRST(&ledger->sites), *next; site; site = next) {
        next = TAILQ_NEXT(site, siblings);
        site->exists &= site->listing == ledger->node_listing;
        drop_if_unused(ledger, site);
    }
}

static void prune_pods(struct kube_ledger *ledger, bool all)
{
    for (struct kube_site *site = TAILQ_FIRST(&ledger->sites), *later; site; site = later) {
        later = TAILQ_NEXT(site, siblings);
        for (struct kube_tenant *tenant = LIST_FIRST(&site->tenants), *next; tenant;
             tenant = next) {
            next = LIST_NEXT(tenant, neighbours);
            if (all || (tenant->standing >= KUBE_BOUND && tenant->listing != ledger->pod_listing))
                remove_tenant(ledger, tenant);
        }
        recount(site);
        site->exists &= !all;
        drop_if_unused(ledger, site);
    }
}

void kube_ledger_prune_pods(struct kube_ledger *ledger)
{
    prune_pods(ledger, false);
}

void kube_ledger_free(struct kube_ledger *ledger)
{
    if (!ledger)
        return;
    prune_pods(ledger, true);
    map_clear(&ledger->sites_by_name, NULL);
    map_clear(&ledger->tenants_by_uid, NULL);
    free(ledger);
}

void kube_ledger_expire(struct kube_ledger *ledger, int64_t now_ms)
{
    for (struct kube_tenant *tenant = LIST_FIRST(&ledger->unseen), *next; tenant; tenant = next) {
        next = LIST_NEXT(tenant, unseen);
        if (tenant->standing < KUBE_BOUND && tenant->until_ms <= now_ms)
            kube_ledger_release(ledger, tenant);
    }
}

const char *kube_site_obstacle(const struct kube_site *site, int64_t now_ms)
{
    if (!site || !site->exists)
        return "gpulot has not seen this node";
    if (site->report_fault)
        return site->report_fault;
    if (site->heartbeat_fault)
        return site->heartbeat_fault;
    return now_ms >= site->silent_at_ms ? "its gpulot-kube node has stopped reporting" : NULL;
}
