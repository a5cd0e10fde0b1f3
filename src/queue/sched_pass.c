#include "queue/sched_pass.h"

#include "base/alloc.h"

/* The state of one pass that its caller has no use for. */
struct walk {
    struct sched_pass *pass;
    struct job_class **skipped; /* taken out of their accounts until the pass ends */
    size_t skipped_count;
    struct queue_entry *blocked; /* may deserve the reservation, if anyone comes after it */
    struct future idle;
};

enum outcome { STARTED, SKIPPED, STOPPED };

bool queue_entry_over_limit(const struct queue_entry *entry, int64_t gpu_milli)
{
    const struct account *account = entry->account;
    return gpu_milli && account->max_gpus != UNKNOWN &&
           account->usage.held_milli + gpu_milli > account->max_gpus * WHOLE_MILLI;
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
    if (walk->blocked && !pass->reservation.entry)
        reservation_make(&pass->reservation, pass->queue, pass->pool, &walk->idle, walk->blocked,
                         pass->now_ms);
    walk->blocked = NULL;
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
    if (*at_limit && least_milli)
        return SKIPPED;

    reserve_for_blocked(walk);
    struct pool *room =
        reservation_room(&pass->reservation, pass->pool, entry->request, pass->now_ms);
    AUTO_GRANT struct grant grant = {0};
    if (!place(room, pass->workload, entry->request, &grant)) {
        walk->blocked = entry;
        return SKIPPED;
    }
    if (queue_entry_over_limit(entry, grant_gpu_milli(&grant))) {
        *at_limit = true;
        return SKIPPED;
    }
    if (!pass->start)
        return SKIPPED;
    if (!pass->start(entry, &grant, pass->context))
        return STOPPED;
    queue_start(pass->queue, entry, &grant, pass->now_ms);
    pool_charge(pass->pool, &entry->grant, entry->name);
    if (pass->reservation.entry)
        pool_charge(pass->reservation.spare, &entry->grant, entry->name);
    return STARTED;
}

static bool was_seen_lately(const struct queue_entry *entry, int64_t now_ms)
{
    return llabs(now_ms - entry->reserved_ms) < RESERVATION_PATIENCE_MS / 10;
}

bool sched_pass_run(struct sched_pass *pass)
{
    struct queue *queue = pass->queue;
    queue_advance(queue, pass->now_ms);
    AUTO_FREE bool *at_limit = xcalloc(queue->account_count, sizeof *at_limit);
    struct walk walk = {.pass = pass};
    size_t account = 0;
    struct queue_entry *entry;
    while ((entry = next_entry(queue, &account)) && walk.skipped_count < pass->depth) {
        sched_pass_note_progress(pass);
        enum outcome outcome = try_entry(&walk, entry, &at_limit[account]);
        if (outcome == STOPPED || (!pass->start && pass->reservation.entry))
            break;
        if (outcome == SKIPPED) {
            heap_remove(&entry->account->classes, &entry->job_class->item);
            *ARRAY_PUSH(walk.skipped, walk.skipped_count) = entry->job_class;
        }
    }
    /* Even with nobody behind it, a job must be known to have had its reservation. */
    if (!pass->start || (walk.blocked && !was_seen_lately(walk.blocked, pass->now_ms)))
        reserve_for_blocked(&walk);
    future_clear(&walk.idle);
    for (size_t i = 0; i < walk.skipped_count; i++) {
        const struct queue_entry *first = heap_first(&walk.skipped[i]->entries);
        heap_add(&first->account->classes, &walk.skipped[i]->item);
    }
    free(walk.skipped);
    return !entry;
}
