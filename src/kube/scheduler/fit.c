#include "kube/scheduler/fit.h"

#include "base/alloc.h"
#include "inventory/model.h"
#include "place/explain.h"

/* The engine chooses among this many nodes, so that its cost does not grow with the cluster. */
#define SHORTLIST 24

struct kube_trial kube_trial_make(const struct kube_pod_request *wanted,
                                  const struct workload *workload)
{
    bool picky = wanted->use_models.count || wanted->avoid_models.count ||
                 wanted->use_uuids.count || wanted->avoid_uuids.count;
    return (struct kube_trial){
        .wanted = wanted,
        .workload = workload,
        .first = kube_ask_request(wanted->asks, wanted->node_policy),
        .plain = wanted->ask_count == 1 && !picky && wanted->asks->cores < 100,
    };
}

void kube_trial_clear(struct kube_trial *trial)
{
    request_free(trial->first);
    map_clear(&trial->models, NULL);
}

/* Why the pod rejects this model, or "". */
static const char *model_objection(struct kube_trial *trial, const char *name)
{
    const struct kube_pod_request *wanted = trial->wanted;
    char *objection = map_get(&trial->models, name);
    if (objection)
        return objection;
    if (model_is_among(name, &wanted->avoid_models))
        objection = "the pod avoids its model";
    else if (wanted->use_models.count && !model_is_among(name, &wanted->use_models))
        objection = "not a model that the pod asks for";
    else
        objection = "";
    map_put(&trial->models, name, objection);
    return objection;
}

/* Why the ask cannot have this card, for reasons unknown to the engine; or "". */
static const char *objection_to(struct kube_trial *trial, const struct kube_ask *ask,
                                const struct kube_card *card, const struct kube_load *load)
{
    const struct kube_pod_request *wanted = trial->wanted;
    if (card->healthy && load->slots >= card->slots)
        return "all its slots are taken";
    if (load->cores >= 100)
        return "all its cores are taken";
    if (trial->plain)
        return "";
    if (ask->cores == 100 && load->slots)
        return "100 cores need an unused card";
    if (strings_contain(&wanted->avoid_uuids, card->uuid))
        return "the pod avoids its UUID";
    if (wanted->use_uuids.count && !strings_contain(&wanted->use_uuids, card->uuid))
        return "not a UUID that the pod asks for";
    return model_objection(trial, card->name);
}

/* Adds the node to the pool as this ask sees it, with `loads` on its cards. */
static void add_node_info(struct pool *pool, struct kube_trial *trial, const struct kube_ask *ask,
                          const struct kube_node_info *info, const struct kube_load *loads)
{
    struct grant_task task = {0};
    struct grant_gpu gpus[NODE_MAX_GPUS];
    struct grant taken = {.tasks = &task, .task_count = 1, .gpus = gpus};
    STRING_COPY(task.host, info->node->name);
    pool_add_node(pool, info->node);
    for (size_t i = 0; i < info->report.count; i++) {
        const struct kube_card *card = &info->report.cards[i];
        const char *objection = objection_to(trial, ask, card, &loads[i]);
        if (*objection)
            pool_withhold(pool, task.host, card->uuid, objection);
        if (!loads[i].slots)
            continue;
        struct grant_gpu *gpu = &gpus[taken.gpu_count++];
        *gpu = (struct grant_gpu){.share_mib = loads[i].memory_mib,
                                  .compute_milli = (int)loads[i].cores * (WHOLE_MILLI / 100)};
        STRING_COPY(gpu->uuid, card->uuid);
    }
    /* A reason reaches the pod's events, so it names no pod of another namespace. */
    pool_charge(pool, &taken, "other containers");
}

static void explain(const struct pool *pool, const struct request *request, struct text *reason)
{
    AUTO_TEXT struct text words = {0};
    if (place_could_ever(pool, request, &words))
        place_explain_wait(pool, request, &words);
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text_get(&words), '\n');
    AUTO_FREE char *line = strings_join(&lines, "; ");
    text_add(reason, line);
}

/* The state of fitting one pod on one node. */
struct fitting {
    struct kube_trial *trial;
    const struct kube_node_info *info;
    enum policy policy;
    struct kube_assignment *assignment;
    struct text *reason;
};

static bool choose_cards(const struct fitting *fitting, const struct kube_ask *ask,
                         const struct kube_load *loads, struct grant *grant)
{
    const struct workload *workload = fitting->trial->workload;
    AUTO_POOL struct pool *pool = pool_new();
    add_node_info(pool, fitting->trial, ask, fitting->info, loads);
    AUTO_REQUEST struct request *request = kube_ask_request(ask, fitting->policy);
    /* An init container costs least on the cards that the pod will hold anyway. */
    if (ask->stage == KUBE_STAGE_INIT && fitting->assignment->count) {
        request->masked = true;
        for (size_t i = 0; i < fitting->assignment->count; i++)
            strings_add(&request->mask, fitting->assignment->shares[i].uuid);
        if (place(pool, workload, request, grant))
            return true;
        request->masked = false;
    }
    if (place(pool, workload, request, grant))
        return true;
    if (fitting->reason) {
        text_addf(fitting->reason, "container %s ", ask->container);
        explain(pool, request, fitting->reason);
    }
    return false;
}

/* Adds to `loads` what the stage's containers take, unless they run one at a time. */
static bool fit_stage(const struct fitting *fitting, enum kube_stage stage, struct kube_load *loads)
{
    const struct kube_pod_request *wanted = fitting->trial->wanted;
    const struct kube_report *report = &fitting->info->report;
    for (size_t i = 0; i < wanted->ask_count; i++) {
        const struct kube_ask *ask = &wanted->asks[i];
        AUTO_GRANT struct grant grant = {0};
        if (ask->stage == stage && !choose_cards(fitting, ask, loads, &grant))
            return false;
        for (size_t j = 0; j < grant.gpu_count; j++) {
            const struct kube_card *card = kube_report_find(report, grant.gpus[j].uuid);
            struct kube_share share = {.ask = i,
                                       .memory_mib = kube_ask_memory_mib(ask, card->memory_mib),
                                       .cores = ask->cores};
            STRING_COPY(share.uuid, card->uuid);
            *ARRAY_PUSH(fitting->assignment->shares, fitting->assignment->count) = share;
            if (stage != KUBE_STAGE_INIT)
                kube_load_add(&loads[card - report->cards],
                              &(struct kube_load){"", share.memory_mib, share.cores, 1});
        }
    }
    return true;
}

static bool fit_all(const struct fitting *fitting)
{
    size_t size = fitting->info->report.count * sizeof(struct kube_load);
    AUTO_FREE struct kube_load *lasting = xmemdup(fitting->info->used, size);
    if (!fit_stage(fitting, KUBE_STAGE_SIDECAR, lasting))
        return false;
    AUTO_FREE struct kube_load *running = xmemdup(lasting, size);
    return fit_stage(fitting, KUBE_STAGE_MAIN, running) &&
           fit_stage(fitting, KUBE_STAGE_INIT, lasting);
}

bool kube_fit(struct kube_trial *trial, const struct kube_node_info *info,
              struct kube_assignment *assignment, struct text *reason)
{
    /* If several containers do not fit under the pod's policy, try the other policies. */
    const enum policy policies[] = {trial->wanted->policy, POLICY_BINPACK, POLICY_SPREAD};
    size_t tries = trial->wanted->ask_count > 1 ? ARRAY_LEN(policies) : 1;
    for (size_t i = 0; i < tries; i++) {
        struct fitting fitting = {trial, info, policies[i], assignment,
                                  i + 1 == tries ? reason : NULL};
        if (fit_all(&fitting))
            return true;
        kube_assignment_clear(assignment);
    }
    return false;
}

bool kube_fits(struct kube_trial *trial, struct kube_node_info *info)
{
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (!trial->plain)
        return kube_fit(trial, info, &assignment, NULL);
    if (!info->pool) {
        info->pool = pool_new();
        add_node_info(info->pool, trial, trial->wanted->asks, info, info->used);
    }
    return place_fits(info->pool, trial->first);
}

struct contender {
    struct kube_node_info *info;
    double key; /* less is likelier to be the engine's choice */
};

/* The fraction of the best card that the ask would leave free, then that of the node. */
static double slack_of(const struct kube_trial *trial, const struct kube_node_info *info)
{
    double sign = trial->wanted->node_policy == POLICY_SPREAD ? -1 : 1, best = 1, total = 0;
    for (size_t i = 0; i < info->report.count; i++) {
        const struct kube_card *card = &info->report.cards[i];
        int64_t free_mib = card->memory_mib - info->used[i].memory_mib;
        int64_t left_mib = free_mib - kube_ask_memory_mib(trial->wanted->asks, card->memory_mib);
        total += (double)free_mib / (double)card->memory_mib;
        if (left_mib >= 0 && card->healthy && info->used[i].slots < card->slots)
            best = MIN(best, sign * (double)left_mib / (double)card->memory_mib);
    }
    return best + sign * total / (double)info->report.count / WHOLE_MILLI;
}

static size_t make_shortlist(const struct kube_trial *trial, struct kube_node_info *const *infos,
                             size_t count, struct contender list[SHORTLIST])
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        struct contender next = {infos[i], slack_of(trial, infos[i])};
        if (size == SHORTLIST && next.key >= list[size - 1].key)
            continue;
        size_t at = size < SHORTLIST ? size++ : size - 1;
        for (; at > 0 && list[at - 1].key > next.key; at--)
            list[at] = list[at - 1];
        list[at] = next;
    }
    return size;
}

size_t kube_fit_rank(struct kube_trial *trial, struct kube_node_info *const *infos, size_t count,
                     struct kube_node_info *best[KUBE_TOP_SCORE])
{
    struct contender list[SHORTLIST];
    size_t size = make_shortlist(trial, infos, count, list);
    AUTO_POOL struct pool *pool = pool_new();
    for (size_t i = 0; i < size; i++)
        add_node_info(pool, trial, trial->wanted->asks, list[i].info, list[i].info->used);
    AUTO_GRANT struct grant grant = {0};
    if (!place(pool, trial->workload, trial->first, &grant))
        return 0;

    /* The rest matter only if kube-scheduler's own scores overrule the engine's choice. */
    size_t ranked = 1;
    for (size_t i = 0; i < size; i++) {
        if (string_equal(list[i].info->node->name, grant.tasks->host))
            best[0] = list[i].info;
        else if (ranked < KUBE_TOP_SCORE)
            best[ranked++] = list[i].info;
    }
    return ranked;
}
