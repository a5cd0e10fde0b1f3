#include "queue/preempt.h"

#include "base/alloc.h"

void vacancy_clear(struct vacancy *vacancy)
{
    pool_free(vacancy->soon);
    pool_free(vacancy->utmost);
    free(vacancy->candidates);
    *vacancy = (struct vacancy){0};
}

void vacancy_open(struct vacancy *vacancy, const struct queue *queue, const struct pool *pool)
{
    if (vacancy->soon)
        return;
    *vacancy = (struct vacancy){pool_copy(pool), .utmost = pool_copy(pool)};
    /* A card whose mode is being restored after one victim is no reason to stop another. */
    pool_lift(vacancy->soon, WITHHELD_BRIEFLY);
    pool_lift(vacancy->utmost, WITHHELD_BRIEFLY);
    for (size_t i = 0; i < queue->running_count; i++) {
        struct queue_entry *entry = queue->running[i];
        if (!entry->preemptible)
            continue;
        pool_release(vacancy->utmost, &entry->grant, entry->name);
        if (entry->stopping)
            pool_release(vacancy->soon, &entry->grant, entry->name);
        else
            *ARRAY_PUSH(vacancy->candidates, vacancy->candidate_count) = entry;
    }
}

void vacancy_charge(struct vacancy *vacancy, const struct queue_entry *entry)
{
    if (!vacancy->soon)
        return;
    pool_charge(vacancy->soon, &entry->grant, entry->name);
    pool_charge(vacancy->utmost, &entry->grant, entry->name);
}

void vacancy_note_stop(struct vacancy *vacancy, const struct queue_entry *victim)
{
    for (size_t i = 0; i < vacancy->candidate_count; i++) {
        if (vacancy->candidates[i] != victim)
            continue;
        pool_release(vacancy->soon, &victim->grant, victim->name);
        vacancy->candidates[i] = vacancy->candidates[--vacancy->candidate_count];
        return;
    }
}

void preemption_clear(struct preemption *preemption)
{
    free(preemption->victims);
    grant_clear(&preemption->grant);
    *preemption = (struct preemption){0};
}

struct candidate {
    struct queue_entry *entry;
    int64_t age_ms, loss;
    int64_t rank; /* the lowest is stopped first */
};

static int compare_ranks(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return job_id_before(second->entry->id, first->entry->id) ? -1 : 1;
}

/* Releases candidates in order of rank until the request fits, and then takes back each one that it
 * fits without. Returns the work that is lost. */
static int64_t choose_in_order(struct preemption *preemption, struct pool *pool,
                               struct candidate *candidates, size_t count,
                               const struct workload *workload, const struct request *request)
{
    qsort(candidates, count, sizeof *candidates, compare_ranks);
    size_t released = 0;
    for (; released < count && !place_fits(pool, request); released++)
        pool_release(pool, &candidates[released].entry->grant, candidates[released].entry->name);
    int64_t loss = 0;
    while (released--) {
        struct queue_entry *entry = candidates[released].entry;
        pool_charge(pool, &entry->grant, entry->name);
        if (place_fits(pool, request))
            continue;
        pool_release(pool, &entry->grant, entry->name);
        *ARRAY_PUSH(preemption->victims, preemption->victim_count) = entry;
        loss += candidates[released].loss;
    }
    place(pool, workload, request, &preemption->grant);
    for (size_t i = 0; i < preemption->victim_count; i++)
        pool_charge(pool, &preemption->victims[i]->grant, preemption->victims[i]->name);
    return loss;
}

bool preemption_choose(struct preemption *preemption, struct vacancy *vacancy,
                       const struct workload *workload, const struct request *request,
                       int64_t now_ms)
{
    if (!place_fits(vacancy->utmost, request))
        return false;
    if (place(vacancy->soon, workload, request, &preemption->grant))
        return true;
    size_t count = vacancy->candidate_count;
    AUTO_FREE struct candidate *candidates = xcalloc(count, sizeof *candidates);
    for (size_t i = 0; i < count; i++) {
        struct queue_entry *entry = vacancy->candidates[i];
        int64_t age_ms = MAX(now_ms - entry->started_ms, 1);
        int64_t loss = age_ms * MAX(grant_gpu_milli(&entry->grant), 1);
        candidates[i] = (struct candidate){entry, age_ms, loss, .rank = loss};
    }
    /* The cheapest jobs suit a small request. For a large one, the youngest lose least for each
     * card that they free. */
    int64_t loss = choose_in_order(preemption, vacancy->soon, candidates, count, workload, request);
    for (size_t i = 0; i < count; i++)
        candidates[i].rank = candidates[i].age_ms;
    AUTO_PREEMPTION struct preemption other = {0};
    if (choose_in_order(&other, vacancy->soon, candidates, count, workload, request) < loss)
        SWAP(*preemption, other);
    return preemption->grant.task_count > 0;
}
