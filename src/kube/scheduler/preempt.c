#include "kube/scheduler/preempt.h"

#include "base/alloc.h"

/* The search ends after this many nodes that would do, so its cost does not grow with the cluster.
 */
#define ENOUGH_NODES 100

/* A node as it would be without some of its pods. */
struct dry_run {
    struct kube_node_info info; /* a shallow copy, but for `used` */
    struct kube_pod_info **candidates;
    size_t candidate_count;
};

static void dry_run_clear(struct dry_run *run)
{
    free(run->info.used);
    free(run->candidates);
}

static void count_pod(struct dry_run *run, const struct kube_pod_info *pod_info, int sign)
{
    for (size_t i = 0; i < pod_info->loads.count; i++) {
        const struct kube_load *load = &pod_info->loads.cards[i];
        const struct kube_card *card = kube_report_find(&run->info.report, load->uuid);
        struct kube_load change = {"", sign * load->memory_mib, sign * load->cores,
                                   sign * load->slots};
        if (card)
            kube_load_add(&run->info.used[card - run->info.report.cards], &change);
    }
}

static bool is_candidate(const struct kube_pod_info *pod_info, int64_t priority, int64_t now_ms)
{
    if (pod_info->priority >= priority)
        return false;
    return pod_info->bind_state == KUBE_NOMINATED ||
           (pod_info->bind_state == KUBE_SEEN && pod_info->preemptible &&
            pod_info->protected_until_ms <= now_ms);
}

static int64_t total_mib(const struct kube_pod_info *pod_info)
{
    int64_t total = 0;
    for (size_t i = 0; i < pod_info->loads.count; i++)
        total += pod_info->loads.cards[i].memory_mib;
    return total;
}

/* Those that are best spared come first: the running, the higher priorities, then the smaller. One
 * large victim is better than several small ones. */
static int compare_candidates(const void *left, const void *right)
{
    const struct kube_pod_info *a = *(struct kube_pod_info *const *)left;
    const struct kube_pod_info *b = *(struct kube_pod_info *const *)right;
    if (a->bind_state != b->bind_state)
        return a->bind_state == KUBE_SEEN ? -1 : 1;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (total_mib(a) != total_mib(b))
        return total_mib(a) < total_mib(b) ? -1 : 1;
    return strcmp(a->name, b->name);
}

static bool fits(struct kube_trial *trial, const struct dry_run *run)
{
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    return kube_fit(trial, &run->info, &assignment, NULL);
}

/* Takes away every pod of lower priority, and then puts back each that leaves room. */
static bool plan_node(struct kube_trial *trial, int64_t priority, struct kube_node_info *info,
                      int64_t now_ms, struct kube_preemption *plan)
{
    AUTO(dry_run_clear) struct dry_run run = {.info = *info};
    run.info.used = xmemdup(info->used, info->report.count * sizeof *info->used);
    bool outranks = false;
    struct kube_pod_info *pod_info;
    LIST_FOREACH (pod_info, &info->pods, neighbours) {
        if (!pod_info->leaving && !is_candidate(pod_info, priority, now_ms))
            continue;
        count_pod(&run, pod_info, -1);
        outranks |= pod_info->priority < priority;
        if (!pod_info->leaving)
            *ARRAY_PUSH(run.candidates, run.candidate_count) = pod_info;
    }
    if (!outranks || !fits(trial, &run))
        return false;
    if (run.candidate_count)
        qsort(run.candidates, run.candidate_count, sizeof *run.candidates, compare_candidates);
    for (size_t i = 0; i < run.candidate_count; i++) {
        count_pod(&run, run.candidates[i], 1);
        if (fits(trial, &run))
            continue;
        count_pod(&run, run.candidates[i], -1);
        *ARRAY_PUSH(plan->victims, plan->victim_count) = run.candidates[i];
    }
    plan->info = info;
    return kube_fit(trial, &run.info, &plan->assignment, NULL);
}

struct cost {
    int64_t top_priority;
    size_t evictions;
};

static struct cost cost_of(const struct kube_preemption *plan)
{
    struct cost cost = {INT64_MIN, 0};
    for (size_t i = 0; i < plan->victim_count; i++) {
        if (plan->victims[i]->bind_state != KUBE_SEEN)
            continue;
        cost.top_priority = MAX(cost.top_priority, plan->victims[i]->priority);
        cost.evictions++;
    }
    return cost;
}

static bool costs_less(struct cost a, struct cost b)
{
    return a.top_priority != b.top_priority ? a.top_priority < b.top_priority
                                            : a.evictions < b.evictions;
}

bool kube_preempt(struct kube_trial *trial, int64_t priority, struct kube_node_info *const *infos,
                  size_t count, int64_t now_ms, struct kube_preemption *plan)
{
    for (size_t i = 0, found = 0; i < count && found < ENOUGH_NODES; i++) {
        AUTO_PREEMPTION struct kube_preemption next = {0};
        if (!plan_node(trial, priority, infos[i], now_ms, &next))
            continue;
        if (!found++ || costs_less(cost_of(&next), cost_of(plan)))
            SWAP(*plan, next);
        if (!cost_of(plan).evictions)
            break;
    }
    return plan->info != NULL;
}

void kube_preemption_clear(struct kube_preemption *plan)
{
    kube_assignment_clear(&plan->assignment);
    free(plan->victims);
    *plan = (struct kube_preemption){0};
}
