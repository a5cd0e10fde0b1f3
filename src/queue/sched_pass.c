#include "queue/sched_pass.h"

#include "base/alloc.h"
#include "queue/room.h"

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

/* Each pass brings at least this many classes' places in the order up to date. */
#define REFRESHED_LEAST 256

enum { OF_POOL, OF_SPARE, OF_NARROWED, VACANCY_COUNT };

struct rooms {
    struct vacancy vacancies[VACANCY_COUNT];
    /* The last room that reservations narrowed, and what it was made from. */
    struct pool *narrowed;
    const struct pool *base;
    struct timeline_query query;
};

static void forget_narrowed(struct rooms *rooms)
{
    pool_free(TAKE(rooms->narrowed));
    vacancy_clear(&rooms->vacancies[OF_NARROWED]);
    rooms->base = NULL;
}

static void rooms_clear(struct rooms *rooms)
{
    forget_narrowed(rooms);
    for (size_t i = 0; i < VACANCY_COUNT; i++)
        vacancy_clear(&rooms->vacancies[i]);
}

static struct pool *narrow(const struct sched_pass *pass, const struct queue_entry *entry,
                           struct pool *base)
{
    struct rooms *rooms = pass->rooms;
    struct timeline_query query = queue_entry_query(entry, pass->now_ms), last = rooms->query;
    if (base != rooms->base || query.span.until_ms != last.span.until_ms ||
        query.except != last.except || query.maintenance_only != last.maintenance_only) {
        forget_narrowed(rooms);
        rooms->narrowed = room_narrow(base, entry, pass->now_ms);
        rooms->base = base;
        rooms->query = query;
    }
    return rooms->narrowed ? rooms->narrowed : base;
}

struct pool *sched_pass_room(const struct sched_pass *pass, const struct queue_entry *entry,
                             bool is_behind)
{
    return narrow(pass, entry,
                  is_behind ? top_job_room(&pass->top_job, pass->pool, entry, pass->now_ms)
                            : pass->pool);
}

const struct queue_entry *sched_pass_first_in_reservation(const struct sched_pass *pass,
                                                          const struct queue_entry *entry)
{
    for (size_t i = 0; i < pass->blocked_reservation_count; i++) {
        if (pass->first_in_reservation[i]->reservation == entry->reservation)
            return pass->first_in_reservation[i];
    }
    return NULL;
}

static struct queue_entry *next_entry(const struct queue *queue)
{
    struct queue_entry *best = NULL;
    for (size_t i = 0; i < queue->accounts.count; i++) {
        const struct job_class *job_class = heap_first(&queue->accounts.items[i]->classes);
        struct queue_entry *entry = job_class ? heap_first(&job_class->entries) : NULL;
        if (entry && (!best || queue_entry_before(entry, best)))
            best = entry;
    }
    return best;
}

static void reserve_for_blocked(struct walk *walk)
{
    struct sched_pass *pass = walk->pass;
    if (walk->blocked && !pass->top_job.entry && !pass->is_greedy)
        top_job_plan(&pass->top_job, pass->queue, pass->pool, &walk->idle, walk->blocked,
                     pass->now_ms);
    walk->blocked = NULL;
}

struct vacancy *sched_pass_vacancy(const struct sched_pass *pass, const struct queue_entry *entry,
                                   const struct pool *room)
{
    if (entry->preemptible || !pass->queue->preemptible_count)
        return NULL;
    struct vacancy *vacancy = &pass->rooms->vacancies[room == pass->pool            ? OF_POOL
                                                      : room == pass->top_job.spare ? OF_SPARE
                                                                                    : OF_NARROWED];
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
    forget_narrowed(pass->rooms);
    for (size_t i = 0; i < VACANCY_COUNT; i++)
        vacancy_charge(&pass->rooms->vacancies[i], entry);
}

static void displace(struct walk *walk, struct queue_entry *entry, struct preemption *preemption)
{
    struct sched_pass *pass = walk->pass;
    for (size_t i = 0; i < preemption->victim_count; i++) {
        *ARRAY_PUSH(pass->displacements, pass->displacement_count) =
            (struct displacement){preemption->victims[i], entry};
        for (size_t j = 0; j < VACANCY_COUNT; j++)
            vacancy_note_stop(&pass->rooms->vacancies[j], preemption->victims[i]);
    }
    count_as_running(pass, entry, &preemption->grant);
    *ARRAY_PUSH(walk->displacers, walk->displacer_count) = entry;
}

/* Returns whether the entry can start in `base` once some preemptible jobs have gone. */
static bool plan_preemption(const struct sched_pass *pass, const struct queue_entry *entry,
                            struct pool *base, struct preemption *preemption)
{
    if (entry->preemptible || !pass->queue->preemptible_count)
        return false;
    struct vacancy *vacancy = sched_pass_vacancy(pass, entry, narrow(pass, entry, base));
    /* The top job counts on the CPUs and RAM that preemptible jobs have on its hosts. */
    return preemption_choose(preemption, vacancy, pass->workload, entry->request, pass->now_ms) &&
           (base == pass->pool || !top_job_is_touched(&pass->top_job, &preemption->grant));
}

/* Most jobs that wait fit nowhere, and need no copy of the pool to show it. */
static bool place_in(const struct sched_pass *pass, const struct queue_entry *entry,
                     struct pool *base, struct grant *grant)
{
    if (pass->queue->timeline.track_count && !place_fits(base, entry->request))
        return false;
    return place(narrow(pass, entry, base), pass->workload, entry->request, grant);
}

/* A preemptible job takes booked cards only if no others are free. */
static bool place_unbooked(const struct sched_pass *pass, const struct queue_entry *entry,
                           struct pool *base, struct grant *grant)
{
    struct queue_entry firm = *entry;
    firm.preemptible = false;
    return pass->queue->timeline.track_count && place_in(pass, &firm, base, grant);
}

/* A preemptible job takes what is kept for others last, as it is likelier to be stopped there. */
static bool place_entry(const struct sched_pass *pass, const struct queue_entry *entry,
                        struct pool *base, struct grant *grant)
{
    struct pool *spare = pass->top_job.spare ? pass->top_job.spare : base;
    if (entry->preemptible && (place_unbooked(pass, entry, spare, grant) ||
                               (spare != base && place_in(pass, entry, spare, grant))))
        return true;
    return place_in(pass, entry, base, grant);
}

/* Once a job waits for a limit, so do later ones that count against it: else those would starve it.
 * But a job that is over the limit by itself would hold them up for ever. */
static bool waits_for_limit(const struct sched_pass *pass, const struct queue_entry *entry,
                            int64_t gpu_milli)
{
    if (!gpu_milli || !queue_entry_is_limited(entry))
        return false;
    const struct account *account = entry->account;
    uint64_t this_pass = pass->queue->pass_count;
    if (account->quota->reached_in == this_pass ||
        (account->project && account->project->quota.reached_in == this_pass))
        return true;
    struct quota *passed = account_quota_passed(account, gpu_milli);
    if (passed && quota_could_allow(passed, gpu_milli))
        passed->reached_in = this_pass;
    return passed != NULL;
}

/* A reservation's jobs start strictly in order, and keep nothing back outside it. */
static void note_blocked(struct walk *walk, struct queue_entry *entry)
{
    struct sched_pass *pass = walk->pass;
    if (entry->reservation)
        *ARRAY_PUSH(pass->first_in_reservation, pass->blocked_reservation_count) = entry;
    else
        walk->blocked = entry;
}

static enum outcome try_entry(struct walk *walk, struct queue_entry *entry)
{
    struct sched_pass *pass = walk->pass;
    struct top_job *top_job = &pass->top_job;
    if (queue_entry_throttled(entry) || queue_entry_is_too_late(entry, pass->now_ms) ||
        sched_pass_first_in_reservation(pass, entry) ||
        waits_for_limit(pass, entry, request_least_gpu_milli(entry->request)))
        return SKIPPED;

    reserve_for_blocked(walk);
    if (entry->request->time_limit_s && !top_job->is_settled &&
        place_fits(pass->pool, entry->request))
        top_job_estimate(top_job, pass->queue, pass->pool, pass->now_ms);
    struct pool *base = top_job_room(top_job, pass->pool, entry, pass->now_ms);
    AUTO_PREEMPTION struct preemption choice = {0};
    bool fits = place_entry(pass, entry, base, &choice.grant);
    if (!fits && !plan_preemption(pass, entry, base, &choice)) {
        note_blocked(walk, entry);
        return SKIPPED;
    }
    if (waits_for_limit(pass, entry, grant_gpu_milli(&choice.grant)))
        return SKIPPED;
    if (!fits) {
        displace(walk, entry, &choice);
        return STARTED;
    }
    if (!pass->start)
        return SKIPPED;
    if (!pass->start(entry, &choice.grant, pass->context))
        return STOPPED;
    if (top_job->entry && !entry->preemptible && top_job_is_touched(top_job, &choice.grant))
        top_job_note_backfill(top_job);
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
    rooms_clear(pass->rooms);
    free(walk->skipped);
    free(walk->displacers);
}

static bool was_seen_lately(const struct queue_entry *entry, int64_t now_ms)
{
    return llabs(now_ms - entry->reserved_ms) < TOP_JOB_PATIENCE_MS / 10;
}

void sched_pass_run(struct sched_pass *pass)
{
    struct queue *queue = pass->queue;
    queue_advance(queue, pass->now_ms);
    order_refresh(queue, MAX(pass->depth, REFRESHED_LEAST), pass->now_ms);
    queue->pass_count++;
    struct walk walk = {.pass = pass};
    pass->rooms = xcalloc(1, sizeof *pass->rooms);
    struct queue_entry *entry;
    while ((entry = next_entry(queue)) && walk.skipped_count < pass->depth) {
        sched_pass_note_progress(pass);
        enum outcome outcome = try_entry(&walk, entry);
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
    if (!pass->start)
        top_job_estimate(&pass->top_job, queue, pass->pool, pass->now_ms);
    finish_walk(&walk);
}

void sched_pass_clear(struct sched_pass *pass)
{
    top_job_clear(&pass->top_job);
    if (pass->rooms)
        rooms_clear(pass->rooms);
    free(TAKE(pass->rooms));
    free(TAKE(pass->first_in_reservation));
    pass->blocked_reservation_count = 0;
    free(TAKE(pass->displacements));
    pass->displacement_count = 0;
}
