#include "kube/scheduler/nomination.h"

#include "base/clock.h"
#include "base/text.h"
#include "kube/common/object.h"

/* If kube-scheduler offers fewer nodes than this, they are all that pass its own filters. */
#define SMALLEST_SAMPLE 100
#define MAX_DEFERRALS 8

void kube_nomination_note(struct kube_nomination *nomination, const struct kube_cache *cache,
                          const char *uid)
{
    const struct kube_pod_info *pod_info = map_get(&cache->pods_by_uid, uid);
    STRING_COPY(nomination->node,
                pod_info && pod_info->bind_state == KUBE_NOMINATED ? pod_info->info->name : "");
}

static bool move_to_front(struct kube_offer offer, const struct kube_node_info *info)
{
    for (size_t i = 0; i < offer.count; i++) {
        if (offer.infos[i] == info) {
            SWAP(offer.infos[0], offer.infos[i]);
            return true;
        }
    }
    return false;
}

static bool fits_anywhere(const struct kube_cache *cache, struct kube_trial *trial, int64_t now_ms)
{
    struct kube_node_info *info;
    TAILQ_FOREACH (info, &cache->infos, siblings) {
        if (!kube_node_info_obstacle(info, now_ms) && kube_fits(trial, info))
            return true;
    }
    return false;
}

/* Plans for the room that the pod has on `info`, where its victims may have ended by now. */
static bool plan_again(struct kube_trial *trial, int64_t priority, struct kube_node_info *info,
                       int64_t now_ms, struct kube_preemption *plan)
{
    if (kube_node_info_obstacle(info, now_ms))
        return false;
    if (!kube_fits(trial, info))
        return kube_preempt(trial, priority, &info, 1, now_ms, plan);
    plan->info = info;
    return kube_fit(trial, info, &plan->assignment, NULL);
}

static bool make_plan(struct kube_nomination *nomination, const struct kube_cache *cache,
                      struct kube_trial *trial, int64_t priority, struct kube_offer offer,
                      struct kube_preemption *plan)
{
    int64_t now_ms = clock_steady_ms();
    struct kube_node_info *nominated = map_get(&cache->nodes_by_name, nomination->node);
    bool may_defer = offer.name_count >= SMALLEST_SAMPLE && nomination->deferrals < MAX_DEFERRALS;
    if (!move_to_front(offer, nominated) && may_defer &&
        plan_again(trial, priority, nominated, now_ms, plan)) {
        nomination->deferrals++;
        return true;
    }
    if (!kube_preempt(trial, priority, offer.infos, offer.count, now_ms, plan))
        return false;
    bool defers = may_defer && plan->victim_count && fits_anywhere(cache, trial, now_ms);
    nomination->deferrals = defers ? nomination->deferrals + 1 : 0;
    return !defers;
}

bool kube_nominate(struct kube_nomination *nomination, struct kube_cache *cache,
                   struct kube_evictor *evictor, const json_t *pod, struct kube_trial *trial,
                   struct kube_offer offer)
{
    AUTO_PREEMPTION struct kube_preemption plan = {0};
    if (string_equal(kube_text(pod, "spec", "preemptionPolicy"), "Never") ||
        !make_plan(nomination, cache, trial, kube_pod_priority(pod), offer, &plan))
        return false;
    const char *uid = kube_text(pod, "metadata", "uid");
    AUTO_FREE char *name = kube_object_name(pod);
    struct kube_pod_info *nominee = kube_cache_charge(
        cache, plan.info, uid, name, kube_loads_of(&plan.assignment, trial->wanted));
    nominee->bind_state = KUBE_NOMINATED;
    nominee->priority = kube_pod_priority(pod);
    nominee->until_ms = clock_steady_ms() + KUBE_NOMINATION_MS;
    kube_evictor_start(evictor, &plan, uid);
    return true;
}
