#include "kube/scheduler/evictor.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/api/writer.h"
#include "kube/common/object.h"
#include "kube/scheduler/budget.h"

#define PROTECTION_MS 60000
/* Less than the API server asks a client to wait for a disruption budget, so that 429 is final. */
#define EVICTION_TIMEOUT_MS 9000

/* Each is done for every victim before the next begins. */
enum phase { PHASE_READ_POD, PHASE_DRY_RUN, PHASE_READ_BUDGETS, PHASE_EVICT, PHASES };

struct eviction {
    struct kube_evictor *evictor;
    char *preemptor;        /* its UID */
    struct strings victims; /* likewise */
    size_t step;            /* counts through the phases, and in each through the victims */
    json_t *labels;         /* by the victim's UID */
    json_t *disruptions;    /* that are taken from each budget */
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
    json_decref(eviction->labels);
    json_decref(eviction->disruptions);
    free(eviction->preemptor);
    free(eviction);
}

/* NULL once it has ended. */
static struct kube_pod_info *victim_at(const struct eviction *eviction, size_t step)
{
    return map_get(&eviction->evictor->cache->pods_by_uid,
                   eviction->victims.items[step % eviction->victims.count]);
}

static enum phase phase_of(const struct eviction *eviction)
{
    return (enum phase)(eviction->step / eviction->victims.count);
}

static void give_up(struct eviction *eviction, struct kube_pod_info *refused, const char *why)
{
    struct kube_cache *cache = eviction->evictor->cache;
    log_notice("%s cannot be preempted: %s", refused->name, why);
    refused->protected_until_ms = clock_steady_ms() + PROTECTION_MS;
    size_t count = eviction->victims.count;
    for (size_t step = MAX(eviction->step, PHASE_EVICT * count); step < PHASES * count; step++) {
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

static const char *spent_budget(struct eviction *eviction, const struct kube_pod_info *victim,
                                const json_t *list)
{
    const json_t *labels = json_object_get(eviction->labels, victim->uid);
    return labels ? kube_budgets_take(json_object_get(list, "items"), labels, eviction->disruptions)
                  : NULL;
}

static void on_reply(const struct kube_reply *reply, void *context)
{
    struct eviction *eviction = context;
    struct kube_pod_info *victim = victim_at(eviction, eviction->step);
    eviction->call = NULL;
    bool gone = reply->status == KUBE_NOT_FOUND || reply->status == KUBE_CONFLICT;
    if (victim && reply->failure && !gone) {
        give_up(eviction, victim, reply->failure);
        return;
    }
    enum phase phase = reply->failure ? PHASES : phase_of(eviction);
    const char *budget =
        victim && phase == PHASE_READ_BUDGETS ? spent_budget(eviction, victim, reply->body) : NULL;
    if (budget) {
        AUTO_FREE char *why = xasprintf(
            "the disruption budget %s does not allow it beside the other victims", budget);
        give_up(eviction, victim, why);
        return;
    }
    if (victim && phase == PHASE_READ_POD) {
        json_t *labels = kube_field(reply->body, "metadata", "labels");
        json_object_set_new(eviction->labels, victim->uid,
                            labels ? json_incref(labels) : json_object());
    }
    *eviction->evictor->count += phase == PHASE_EVICT;
    if (victim && phase == PHASE_EVICT)
        announce(eviction, victim);
    eviction->step++;
    advance(eviction);
}

static char *path_of(enum phase phase, const struct kube_pod_info *victim)
{
    if (phase == PHASE_READ_BUDGETS)
        return xasprintf("/apis/policy/v1/namespaces/%.*s/poddisruptionbudgets",
                         (int)strcspn(victim->name, "/"), victim->name);
    if (phase == PHASE_READ_POD)
        return kube_pod_path(victim->name, "");
    return kube_pod_path(victim->name,
                         phase == PHASE_DRY_RUN ? "/eviction?dryRun=All" : "/eviction");
}

static bool is_eviction(enum phase phase)
{
    return phase == PHASE_DRY_RUN || phase == PHASE_EVICT;
}

/* For a lone victim, the dry run tells all that its budgets would. */
static bool is_needless(const struct eviction *eviction)
{
    return !victim_at(eviction, eviction->step) ||
           (eviction->victims.count == 1 && !is_eviction(phase_of(eviction)));
}

static void advance(struct eviction *eviction)
{
    size_t steps = PHASES * eviction->victims.count;
    while (eviction->step < steps && is_needless(eviction))
        eviction->step++;
    if (eviction->step == steps) {
        eviction_free(eviction);
        return;
    }
    const struct kube_pod_info *victim = victim_at(eviction, eviction->step);
    bool evicts = is_eviction(phase_of(eviction));
    AUTO_FREE char *path = path_of(phase_of(eviction), victim);
    AUTO_JSON json_t *body = json_pack(
        "{ss ss s{ss} s{s{ss}}}", "apiVersion", "policy/v1", "kind", "Eviction", "metadata", "name",
        strchr(victim->name, '/') + 1, "deleteOptions", "preconditions", "uid", victim->uid);
    struct kube_plan plan = {.method = evicts ? "POST" : "GET",
                             .path = path,
                             .body = evicts ? body : NULL,
                             .timeout_ms = EVICTION_TIMEOUT_MS,
                             .as_leader = evicts,
                             .on_done = on_reply,
                             .context = eviction};
    eviction->call = kube_call_start(eviction->evictor->api, &plan);
}

void kube_evictor_start(struct kube_evictor *evictor, const struct kube_preemption *plan,
                        const char *uid)
{
    struct eviction *eviction = xcalloc(1, sizeof *eviction);
    *eviction = (struct eviction){.evictor = evictor,
                                  .preemptor = xstrdup(uid),
                                  .labels = json_object(),
                                  .disruptions = json_object()};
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
