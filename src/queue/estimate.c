#include "queue/estimate.h"

/* From this age on, a job's age is evidence enough of how long it will run. */
#define TELLING_AGE_MS 600000

void estimate_observe(struct queue *queue, int64_t now_ms)
{
    if (queue->observed_ms == now_ms)
        return;
    queue->observed_ms = now_ms;
    runtimes_forget_running(queue->runtimes);
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct queue_entry *entry = queue->running[i];
        if (entry->traits)
            runtimes_add_running(queue->runtimes, entry->traits, now_ms - entry->started_ms);
    }
}

struct runtime_estimate estimate_run(const struct queue_entry *entry)
{
    static const struct job_traits none;
    struct runtime_estimate estimate =
        runtimes_estimate(entry->account->queue->runtimes, entry->traits ? entry->traits : &none);
    int64_t limit_ms = entry->request->time_limit_s * 1000;
    if (limit_ms && (!estimate.is_owners || limit_ms < estimate.run_ms))
        estimate.run_ms = limit_ms;
    return estimate;
}

int64_t estimate_end_ms(const struct queue_entry *entry, int64_t started_ms, int64_t now_ms)
{
    int64_t deadline_ms = queue_entry_deadline_ms(entry, started_ms);
    if (started_ms == NEVER_MS || !entry->traits)
        return deadline_ms;
    struct runtime_estimate estimate = estimate_run(entry);
    int64_t age_ms = MAX(now_ms - started_ms, 0);
    if (!estimate.is_owners && (deadline_ms != NEVER_MS || age_ms < TELLING_AGE_MS))
        return deadline_ms;
    int64_t run_ms = estimate.is_owners && age_ms < estimate.run_ms ? estimate.run_ms : 2 * age_ms;
    return MIN(started_ms + run_ms, deadline_ms);
}
