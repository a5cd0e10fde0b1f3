#include "queue/sched_pass.h"

#include "base/alloc.h"

/* The state of one pass that its caller has no use for. */
struct walk {
    struct sched_pass *pass;
    struct job_class **skipped; /* taken out of their accounts until the pass ends */
    size_t skipped_count;
    struct queue_entry *blocked; /* may become the top job, if anyone comes after it */
    struct future idle;
    /* These wait only for preempted jobs to go. Until the pass ends they count as running, so that
     * no other job takes what is freed for them. */
    struct queue_entry **displacers;
    size_t displacer_count;
};

enum outcome { STARTED, SKIPPED, STOPPED };

enum { OF_POOL, OF_SPARE, VACANCY_COUNT };

bool queue_entry_over_limit(const struct queue_entry *entry, int64_t gpu_milli)
{
    const struct account *account = entry->account;
    return gpu_milli && queue_entry_is_limited(entry) && account->max_gpus != UNKNOWN &&
           account->limited_milli + gpu_milli > account->max_gpus * WHOLE_MILLI;
}

int64_t request_least_gpu_milli(const struct request *request)
{
    int64_t milli = 0;
    for (size_t i = 0; i < request->group_count; i++) {
        const struct task_group *group = &request->groups[i];
        milli += (int64_t)group->count * group->gpus *
                 (card_needs_share(&group->cards) ? 1 : WHOLE_MILLI);
    }
    return milli;
}

static struct queue_entry *next_entry(const struct queue *queue, size_t *account_index)
{
    struct queue_entry *best = NULL;
    for (size_t i = 0; i < queue->account_count; i++) {
        const struct job_class *job_class = heap_first(&queue->accounts[i]->classes);
        struct queue_entry *entry = job_class ? heap_first(&job_class->entries) : NULL;
        if (entry && (!best || queue_entry_before(entry, best))) {
            best = entry;
            *account_index = i;
        }
    }
    return best;
}

static void reserve_for_blocked(struct walk *walk)
{
    struct sched_pass *pass = walk->pass;
    if (walk->blocked && !pass->top_job.entry)
        top_job_plan(&pass->top_job, pass->queue, pass->pool, &walk->idle, walk->blocked,
                     pass->now_ms);
    walk->blocked = NULL;
}

struct vacancy *sched_pass_vacancy(const struct sched_pass *pass, const struct queue_entry *entry,
                                   const struct pool *room)
{
    if (entry->preemptible || !pass->queue->preemptible_count)
        return NULL;
    struct vacancy *vacancy = &pass->vacancies[room == pass->pool ? OF_POOL : OF_SPARE];
    bool is_new = !vacancy->soon;
    vacancy_open(vacancy, pass->queue, room);
    for (size_t i = 0; is_new && i < pass->displacement_count; i++)
        vacancy_note_stop(vacancy, pass->displacements[i].victim);
    return vacancy;
}

/* Takes over `grant`. */
static void count_as_running(struct sched_pass *pass, struct queue_entry *entry,
                             struct grant *grant)
{
    queue_start(pass->queue, entry, grant, pass->now_ms);
    pool_charge(pass->pool, &entry->grant, entry->name);
    if (pass->top_job.entry)
        pool_charge(pass->top_job.spare, &entry->grant, entry->name);
    for (size_t i = 0; i < VACANCY_COUNT; i++)
        vacancy_charge(&pass->vacancies[i], entry);
}

static void displace(struct walk *walk, struct queue_entry *entry, struct preemption *preemption)
{
    struct sched_pass *pass = walk->pass;
    for (size_t i = 0; i < preemption->victim_count; i++) {
        *ARRAY_PUSH(pass->displacements, pass->displacement_count) =
            (struct displacement){preemption->victims[i], entry};
        for (size_t j = 0; j < VACANCY_COUNT; j++)
            vacancy_note_stop(&pass->vacancies[j], preemption->victims[i]);
    }
    count_as_running(pass, entry, &preemption->grant);
    *ARRAY_PUSH(walk->displacers, walk->displacer_count) = entry;
}

/* Returns whether the entry can start once some preemptible jobs have gone. */
static bool plan_preemption(const struct sched_pass *pass, const struct queue_entry *entry,
                            const struct pool *room, struct preemption *preemption)
{
    struct vacancy *vacancy = sched_pass_vacancy(pass, entry, room);
    /* The reserved job counts on the CPUs and RAM that preemptible jobs have on its hosts. */
    return vacancy &&
           preemption_choose(preemption, vacancy, pass->workload, entry->request, pass->now_ms) &&
           (room == pass->pool || !top_job_is_touched(&pass->top_job, &preemption->grant));
}

/* A preemptible job takes reserved cards last, since it is likelier to be stopped there. */
static bool place_entry(const struct sched_pass *pass, const struct queue_entry *entry,
                        struct pool *room, struct grant *grant)
{
    struct pool *spare = pass->top_job.spare;
    return (entry->preemptible && spare && room != spare &&
            place(spare, pass->workload, entry->request, grant)) ||
           place(room, pass->workload, entry->request, grant);
}

static enum outcome try_entry(struct walk *walk, struct queue_entry *entry, bool *at_limit)
{
    struct sched_pass *pass = walk->pass;
    if (queue_entry_throttled(entry))
        return SKIPPED;
    /* Once a job waits for its owner's limit, so do their later ones: else those would starve it.
     */
    int64_t least_milli = request_least_gpu_milli(entry->request);
    *at_limit = *at_limit || queue_entry_over_limit(entry, least_milli);
    if (*at_limit && least_milli && queue_entry_is_limited(entry))
        return SKIPPED;

    reserve_for_blocked(walk);
    struct pool *room = top_job_room(&pass->top_job, pass->pool, entry, pass->now_ms);
    AUTO_PREEMPTION struct preemption choice = {0};
    bool fits = place_entry(pass, entry, room, &choice.grant);
    if (!fits && !plan_preemption(pass, entry, room, &choice)) {
        walk->blocked = entry;
        return SKIPPED;
    }
    if (queue_entry_over_limit(entry, grant_gpu_milli(&choice.grant))) {
        *at_limit = true;
        return SKIPPED;
    }
    if (!fits) {
        displace(walk, entry, &choice);
        return STARTED;
    }
    if (!pass->start)
        return SKIPPED;
    if (!pass->start(entry, &choice.grant, pass->context))
        return STOPPED;
    count_as_running(pass, entry, &choice.grant);
    return STARTED;
}

/* Puts back all that the walk took out of the queue, but for the entries that have started. */
static void finish_walk(struct walk *walk)
{
    struct sched_pass *pass = walk->pass;
    future_clear(&walk->idle);
    for (size_t i = 0; i < walk->skipped_count; i++) {
        const struct queue_entry *first = heap_first(&walk->skipped[i]->entries);
        heap_add(&first->account->classes, &walk->skipped[i]->item);
    }
    for (size_t i = 0; i < walk->displacer_count; i++) {
        struct queue_entry *entry = walk->displacers[i];
        pool_release(pass->pool, &entry->grant, entry->name);
        if (pass->top_job.entry)
            pool_release(pass->top_job.spare, &entry->grant, entry->name);
        queue_finish(pass->queue, entry, pass->now_ms);
        queue_add(pass->queue, entry);
    }
    for (size_t i = 0; i < VACANCY_COUNT; i++)
        vacancy_clear(&pass->vacancies[i]);
    free(walk->skipped);
    free(walk->displacers);
}

static bool was_seen_lately(const struct queue_entry *entry, int64_t now_ms)
{
    return llabs(now_ms - entry->reserved_ms) < TOP_JOB_PATIENCE_MS / 10;
}

bool sched_pass_run(struct sched_pass *pass)
{
    struct queue *queue = pass->queue;
    queue_advance(queue, pass->now_ms);
    AUTO_FREE bool *at_limit = xcalloc(queue->account_count, sizeof *at_limit);
    struct walk walk = {.pass = pass};
    pass->vacancies = xcalloc(VACANCY_COUNT, sizeof *pass->vacancies);
    size_t account = 0;
    struct queue_entry *entry;
    while ((entry = next_entry(queue, &account)) && walk.skipped_count < pass->depth) {
        sched_pass_note_progress(pass);
        enum outcome outcome = try_entry(&walk, entry, &at_limit[account]);
        if (outcome == STOPPED || (!pass->start && pass->top_job.entry))
            break;
        if (outcome == SKIPPED) {
            heap_remove(&entry->account->classes, &entry->job_class->item);
            *ARRAY_PUSH(walk.skipped, walk.skipped_count) = entry->job_class;
        }
    }
    /* Even with nobody behind it, a job must be known to have been the top job. */
    if (!pass->start || (walk.blocked && !was_seen_lately(walk.blocked, pass->now_ms)))
        reserve_for_blocked(&walk);
    finish_walk(&walk);
    return !entry;
}

void sched_pass_clear(struct sched_pass *pass)
{
    top_job_clear(&pass->top_job);
    for (size_t i = 0; pass->vacancies && i < VACANCY_COUNT; i++)
        vacancy_clear(&pass->vacancies[i]);
    free(TAKE(pass->vacancies));
    free(TAKE(pass->displacements));
    pass->displacement_count = 0;
}
