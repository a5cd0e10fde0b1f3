#include "kube/scheduler/evictor.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/api/writer.h"

#define PROTECTION_MS 60000
/* Less than the API server asks a client to wait for a disruption budget, so that 429 is final. */
#define EVICTION_TIMEOUT_MS 9000

struct eviction {
    struct kube_evictor *evictor;
    char *preemptor;        /* its UID */
    struct strings victims; /* likewise */
    size_t step;            /* there is a dry run for each victim, and then an eviction for each */
    struct kube_call *call;
    LIST_ENTRY(eviction) siblings;
};

struct kube_evictor {
    struct kube_api *api;
    struct kube_writer *writer;
    struct kube_cache *cache;
    int64_t *count;
    LIST_HEAD(, eviction) evictions;
};

static void eviction_free(struct eviction *eviction)
{
    kube_call_cancel(&eviction->call);
    LIST_REMOVE(eviction, siblings);
    strings_clear(&eviction->victims);
    free(eviction->preemptor);
    free(eviction);
}

/* NULL once it has ended. */
static struct kube_pod_info *victim_at(const struct eviction *eviction, size_t step)
{
    return map_get(&eviction->evictor->cache->pods_by_uid,
                   eviction->victims.items[step % eviction->victims.count]);
}

static bool is_dry_run(const struct eviction *eviction)
{
    return eviction->step < eviction->victims.count;
}

static void give_up(struct eviction *eviction, struct kube_pod_info *refused, const char *why)
{
    struct kube_cache *cache = eviction->evictor->cache;
    log_notice("%s cannot be preempted: %s", refused->name, why);
    refused->protected_until_ms = clock_steady_ms() + PROTECTION_MS;
    size_t count = eviction->victims.count;
    for (size_t step = MAX(eviction->step, count); step < 2 * count; step++) {
        struct kube_pod_info *spared = victim_at(eviction, step);
        if (spared)
            spared->leaving = false;
    }
    struct kube_pod_info *nominee = map_get(&cache->pods_by_uid, eviction->preemptor);
    if (nominee && nominee->bind_state == KUBE_NOMINATED)
        kube_cache_release(cache, nominee);
    eviction_free(eviction);
}

/* The event is for the victim's namespace, so it names the other pod only by its UID. */
static void announce(const struct eviction *eviction, const struct kube_pod_info *victim)
{
    AUTO_FREE char *message =
        xasprintf("Preempted by pod %s, which has a higher priority and needs its GPU share on %s",
                  eviction->preemptor, victim->info->name);
    log_notice("%s: %s", victim->name, message);
    kube_writer_event(eviction->evictor->writer,
                      &(struct kube_event){victim->name, victim->uid, false, "Preempted", message});
}

static void advance(struct eviction *eviction);

static void on_evicted(const struct kube_reply *reply, void *context)
{
    struct eviction *eviction = context;
    struct kube_pod_info *victim = victim_at(eviction, eviction->step);
    eviction->call = NULL;
    bool gone = reply->status == KUBE_NOT_FOUND || reply->status == KUBE_CONFLICT;
    if (victim && reply->failure && !gone) {
        give_up(eviction, victim, reply->failure);
        return;
    }
    if (!reply->failure && !is_dry_run(eviction)) {
        ++*eviction->evictor->count;
        if (victim)
            announce(eviction, victim);
    }
    eviction->step++;
    advance(eviction);
}

static void advance(struct eviction *eviction)
{
    size_t steps = 2 * eviction->victims.count;
    while (eviction->step < steps && !victim_at(eviction, eviction->step))
        eviction->step++;
    if (eviction->step == steps) {
        eviction_free(eviction);
        return;
    }
    const struct kube_pod_info *victim = victim_at(eviction, eviction->step);
    AUTO_FREE char *path =
        kube_pod_path(victim->name, is_dry_run(eviction) ? "/eviction?dryRun=All" : "/eviction");
    AUTO_JSON json_t *body = json_pack(
        "{ss ss s{ss} s{s{ss}}}", "apiVersion", "policy/v1", "kind", "Eviction", "metadata", "name",
        strchr(victim->name, '/') + 1, "deleteOptions", "preconditions", "uid", victim->uid);
    struct kube_plan plan = {.method = "POST",
                             .path = path,
                             .body = body,
                             .timeout_ms = EVICTION_TIMEOUT_MS,
                             .on_done = on_evicted,
                             .context = eviction};
    eviction->call = kube_call_start(eviction->evictor->api, &plan);
}

void kube_evictor_start(struct kube_evictor *evictor, const struct kube_preemption *plan,
                        const char *uid)
{
    struct eviction *eviction = xcalloc(1, sizeof *eviction);
    *eviction = (struct eviction){.evictor = evictor, .preemptor = xstrdup(uid)};
    LIST_INSERT_HEAD(&evictor->evictions, eviction, siblings);
    for (size_t i = 0; i < plan->victim_count; i++) {
        struct kube_pod_info *victim = plan->victims[i];
        if (victim->bind_state == KUBE_NOMINATED) {
            kube_cache_release(evictor->cache, victim);
        } else {
            victim->leaving = true;
            strings_add(&eviction->victims, victim->uid);
        }
    }
    advance(eviction);
}

struct kube_evictor *kube_evictor_new(struct event_base *base, struct kube_api *api,
                                      struct kube_cache *cache, int64_t *count)
{
    struct kube_evictor *evictor = xcalloc(1, sizeof *evictor);
    *evictor =
        (struct kube_evictor){.api = api, .writer = kube_writer_new(base, api), .cache = cache};
    evictor->count = count;
    return evictor;
}

void kube_evictor_free(struct kube_evictor *evictor)
{
    if (!evictor)
        return;
    for (struct eviction *eviction = LIST_FIRST(&evictor->evictions), *next; eviction;
         eviction = next) {
        next = LIST_NEXT(eviction, siblings);
        eviction_free(eviction);
    }
    kube_writer_free(evictor->writer);
    free(evictor);
}
