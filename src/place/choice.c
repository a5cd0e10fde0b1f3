/* Why a grant's cards were chosen: each point on which they beat other cards that fitted. */
#include "place/explain.h"
#include "place/fit.h"
#include "place/sets.h"

/* The cards of a grant's first task that has any, and what else fitted on their host. */
struct review {
    struct ask ask;
    const struct host *host;
    struct candidate chosen[HOST_MAX_UNITS], all[HOST_MAX_UNITS];
    size_t chosen_count, all_count;
};

static void add_point(struct text *points, const char *words)
{
    text_separate(points, "; ");
    text_add(points, words);
}

static void add_links(const struct review *review, struct text *points)
{
    if (review->chosen_count < 2)
        return;
    if (sets_connected(review->host, review->chosen, review->chosen_count))
        add_point(points, "joined by NVLink");
    else if (review->host->has_topology && review->all_count > review->chosen_count)
        add_point(points, "the best-linked set that is free");
}

static void add_preferences(const struct review *review, struct text *points)
{
    const struct card_needs *cards = &review->ask.group->cards;
    for (size_t i = 0; i < cards->affinity_count; i++) {
        const struct constraint *constraint = cards->affinities[i].constraint;
        size_t met = 0;
        for (size_t j = 0; j < review->chosen_count; j++) {
            const struct unit *unit = review->chosen[j].unit;
            met += constraint_holds(constraint, review->host->node, unit->gpu, unit->slice);
        }
        text_separate(points, "; ");
        text_addf(points, "%zu of %zu meet%s '%.200s'", met, review->chosen_count,
                  met == 1 ? "s" : "", constraint_text(constraint));
    }
}

static void add_comparison(const struct review *review, struct text *points)
{
    const struct request *request = review->ask.request;
    int64_t dearest_chosen = 0, dearest = 0;
    bool started = false, changes = false, others_change = false;
    for (size_t i = 0; i < review->chosen_count; i++) {
        const struct unit *unit = review->chosen[i].unit;
        dearest_chosen = MAX(dearest_chosen, unit->worth);
        started |= !unit_idle(unit);
        changes |= fit_changes_mode(request, unit);
    }
    for (size_t i = 0; i < review->all_count; i++) {
        dearest = MAX(dearest, review->all[i].unit->worth);
        others_change |= fit_changes_mode(request, review->all[i].unit);
    }
    if (others_change)
        add_point(points, changes ? "the compute mode will be set" : "already in the compute mode");
    if (started)
        add_point(points, review->ask.share ? "packed beside other shares"
                                            : "too few cards are free, so it joins other jobs");
    if (dearest_chosen < dearest)
        add_point(points, "leaves more valuable cards free");
}

void place_explain_choice(const struct pool *pool, const struct request *request,
                          const struct grant *grant, struct text *reason)
{
    const struct grant_task *task = grant->gpu_count ? &grant->tasks[grant->gpus[0].task] : NULL;
    struct review review = {.host = task ? pool_host(pool, task->host) : NULL};
    if (!review.host) {
        text_add(reason, "it needs no card");
        return;
    }
    review.ask = ask_make(pool, request, &request->groups[task->group]);
    review.all_count = fit_candidates(&review.ask, review.host, review.all);
    for (size_t i = 0; i < review.all_count; i++) {
        const struct grant_gpu *gpu = grant_find(grant, unit_uuid(review.all[i].unit));
        if (gpu && gpu->task == grant->gpus[0].task)
            review.chosen[review.chosen_count++] = review.all[i];
    }

    AUTO_TEXT struct text points = {0};
    if (review.ask.group->cards.pins.count)
        add_point(&points, "named by --pin");
    else if (review.all_count == review.chosen_count)
        text_addf(&points, "the only %s on %s",
                  review.all_count == 1 ? "card that fits" : "cards that fit", task->host);
    else
        text_addf(&points, "policy %s chose %zu of the %zu cards that fit on %s",
                  policy_name(request->policy), review.chosen_count, review.all_count, task->host);
    add_preferences(&review, &points);
    add_links(&review, &points);
    add_comparison(&review, &points);
    text_add(reason, text_get(&points));
}
