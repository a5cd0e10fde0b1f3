#include "kube/scheduler/seat.h"

#include "base/alloc.h"
#include "kube/model.h"
#include "place/explain.h"

/* The engine chooses among this many nodes, so that its cost does not grow with the cluster. */
#define SHORTLIST 24

struct kube_trial kube_trial_make(const struct kube_demand *demand, const struct workload *workload)
{
    bool picky = demand->use_models.count || demand->avoid_models.count ||
                 demand->use_uuids.count || demand->avoid_uuids.count;
    return (struct kube_trial){
        .demand = demand,
        .workload = workload,
        .first = kube_ask_request(demand->asks, demand->policy),
        .plain = demand->ask_count == 1 && !picky && demand->asks->cores < 100,
    };
}

void kube_trial_clear(struct kube_trial *trial)
{
    request_free(trial->first);
    map_clear(&trial->models, NULL);
}

/* "" if the pod will have this model. */
static const char *model_objection(struct kube_trial *trial, const char *name)
{
    const struct kube_demand *demand = trial->demand;
    char *objection = map_get(&trial->models, name);
    if (objection)
        return objection;
    if (kube_model_among(name, &demand->avoid_models))
        objection = "the pod avoids its model";
    else if (demand->use_models.count && !kube_model_among(name, &demand->use_models))
        objection = "not a model that the pod asks for";
    else
        objection = "";
    map_put(&trial->models, name, objection);
    return objection;
}

/* What keeps the ask off a card, of the things that the engine does not know; or "". */
static const char *objection_to(struct kube_trial *trial, const struct kube_ask *ask,
                                const struct kube_card *card, const struct kube_load *load)
{
    const struct kube_demand *demand = trial->demand;
    if (load->slots >= card->slots)
        return "all its slots are taken";
    if (load->cores >= 100)
        return "all its cores are taken";
    if (trial->plain)
        return "";
    if (ask->cores == 100 && load->slots)
        return "100 cores need an unused card";
    if (strings_contain(&demand->avoid_uuids, card->uuid))
        return "the pod avoids its UUID";
    if (demand->use_uuids.count && !strings_contain(&demand->use_uuids, card->uuid))
        return "not a UUID that the pod asks for";
    return model_objection(trial, card->name);
}

/* Adds the site as the ask finds it, with `loads` on its cards. */
static void add_site(struct pool *pool, struct kube_trial *trial, const struct kube_ask *ask,
                     const struct kube_site *site, const struct kube_load *loads)
{
    struct grant_task task = {0};
    struct grant_gpu gpus[NODE_MAX_GPUS];
    struct grant taken = {.tasks = &task, .task_count = 1, .gpus = gpus};
    STRING_COPY(task.host, site->node->name);
    pool_add_node(pool, site->node);
    for (size_t i = 0; i < site->report.count; i++) {
        const struct kube_card *card = &site->report.cards[i];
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

/* One attempt to seat a pod on a site. */
struct seating {
    struct kube_trial *trial;
    const struct kube_site *site;
    enum policy policy;
    struct kube_assignment *assignment;
    struct text *reason;
};

static bool choose_cards(const struct seating *seating, const struct kube_ask *ask,
                         const struct kube_load *loads, struct grant *grant)
{
    const struct workload *workload = seating->trial->workload;
    AUTO_POOL struct pool *pool = pool_new();
    add_site(pool, seating->trial, ask, seating->site, loads);
    AUTO_REQUEST struct request *request = kube_ask_request(ask, seating->policy);
    /* An init container costs least on the cards that the pod will hold anyway. */
    if (ask->stage == KUBE_STAGE_INIT && seating->assignment->count) {
        request->masked = true;
        for (size_t i = 0; i < seating->assignment->count; i++)
            strings_add(&request->mask, seating->assignment->shares[i].uuid);
        if (place(pool, workload, request, grant))
            return true;
        request->masked = false;
    }
    if (place(pool, workload, request, grant))
        return true;
    if (seating->reason) {
        text_addf(seating->reason, "container %s ", ask->container);
        explain(pool, request, seating->reason);
    }
    return false;
}

/* Adds to `loads` what the stage's containers take, unless they run one at a time. */
static bool seat_stage(const struct seating *seating, enum kube_stage stage,
                       struct kube_load *loads)
{
    const struct kube_demand *demand = seating->trial->demand;
    const struct kube_report *report = &seating->site->report;
    for (size_t i = 0; i < demand->ask_count; i++) {
        const struct kube_ask *ask = &demand->asks[i];
        AUTO_GRANT struct grant grant = {0};
        if (ask->stage == stage && !choose_cards(seating, ask, loads, &grant))
            return false;
        for (size_t j = 0; j < grant.gpu_count; j++) {
            const struct kube_card *card = kube_report_find(report, grant.gpus[j].uuid);
            struct kube_share share = {.ask = i,
                                       .memory_mib = kube_ask_memory_mib(ask, card->memory_mib),
                                       .cores = ask->cores};
            STRING_COPY(share.uuid, card->uuid);
            *ARRAY_PUSH(seating->assignment->shares, seating->assignment->count) = share;
            if (stage != KUBE_STAGE_INIT)
                kube_load_add(&loads[card - report->cards],
                              &(struct kube_load){"", share.memory_mib, share.cores, 1});
        }
    }
    return true;
}

static bool seat_all(const struct seating *seating)
{
    size_t size = seating->site->report.count * sizeof(struct kube_load);
    AUTO_FREE struct kube_load *lasting = xmemdup(seating->site->used, size);
    if (!seat_stage(seating, KUBE_STAGE_SIDECAR, lasting))
        return false;
    AUTO_FREE struct kube_load *running = xmemdup(lasting, size);
    return seat_stage(seating, KUBE_STAGE_MAIN, running) &&
           seat_stage(seating, KUBE_STAGE_INIT, lasting);
}

bool kube_seat(struct kube_trial *trial, const struct kube_site *site,
               struct kube_assignment *assignment, struct text *reason)
{
    /* A policy must not be the reason why several containers do not fit. */
    const enum policy policies[] = {trial->demand->policy, POLICY_BINPACK, POLICY_SPREAD};
    size_t tries = trial->demand->ask_count > 1 ? ARRAY_LEN(policies) : 1;
    for (size_t i = 0; i < tries; i++) {
        struct seating seating = {trial, site, policies[i], assignment,
                                  i + 1 == tries ? reason : NULL};
        if (seat_all(&seating))
            return true;
        kube_assignment_clear(assignment);
    }
    return false;
}

bool kube_seat_fits(struct kube_trial *trial, struct kube_site *site)
{
    AUTO_ASSIGNMENT struct kube_assignment assignment = {0};
    if (!trial->plain)
        return kube_seat(trial, site, &assignment, NULL);
    if (!site->pool) {
        site->pool = pool_new();
        add_site(site->pool, trial, trial->demand->asks, site, site->used);
    }
    return place_fits(site->pool, trial->first);
}

struct contender {
    struct kube_site *site;
    double key; /* less is likelier to be the engine's choice */
};

/* The part of its best card that the ask would leave free, then the part of the node. */
static double slack_of(const struct kube_trial *trial, const struct kube_site *site)
{
    double sign = trial->demand->policy == POLICY_SPREAD ? -1 : 1, best = 1, total = 0;
    for (size_t i = 0; i < site->report.count; i++) {
        const struct kube_card *card = &site->report.cards[i];
        int64_t free_mib = card->memory_mib - site->used[i].memory_mib;
        int64_t left_mib = free_mib - kube_ask_memory_mib(trial->demand->asks, card->memory_mib);
        total += (double)free_mib / (double)card->memory_mib;
        if (left_mib >= 0 && card->healthy && site->used[i].slots < card->slots)
            best = MIN(best, sign * (double)left_mib / (double)card->memory_mib);
    }
    return best + sign * total / (double)site->report.count / WHOLE_MILLI;
}

static size_t make_shortlist(const struct kube_trial *trial, struct kube_site *const *sites,
                             size_t count, struct contender list[SHORTLIST])
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        struct contender next = {sites[i], slack_of(trial, sites[i])};
        if (size == SHORTLIST && next.key >= list[size - 1].key)
            continue;
        size_t at = size < SHORTLIST ? size++ : size - 1;
        for (; at > 0 && list[at - 1].key > next.key; at--)
            list[at] = list[at - 1];
        list[at] = next;
    }
    return size;
}

size_t kube_seat_rank(struct kube_trial *trial, struct kube_site *const *sites, size_t count,
                      struct kube_site *best[KUBE_TOP_SCORE])
{
    struct contender list[SHORTLIST];
    size_t size = make_shortlist(trial, sites, count, list);
    AUTO_POOL struct pool *pool = pool_new();
    for (size_t i = 0; i < size; i++)
        add_site(pool, trial, trial->demand->asks, list[i].site, list[i].site->used);
    AUTO_GRANT struct grant grant = {0};
    if (!place(pool, trial->workload, trial->first, &grant))
        return 0;

    /* The rest matter only if kube-scheduler's own scores overrule the engine's choice. */
    size_t ranked = 1;
    for (size_t i = 0; i < size; i++) {
        if (string_equal(list[i].site->node->name, grant.tasks->host))
            best[0] = list[i].site;
        else if (ranked < KUBE_TOP_SCORE)
            best[ranked++] = list[i].site;
    }
    return ranked;
}
