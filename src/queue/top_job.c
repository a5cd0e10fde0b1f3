#include "queue/top_job.h"

#include "base/alloc.h"
#include "place/explain.h"
#include "queue/estimate.h"

/* Of what is free now on each of its hosts, leaves only what would be free after it has started. */
static void keep_cpus_and_ram(struct top_job *top_job, const struct pool *after_start,
                              const struct grant *grant)
{
    struct grant *kept = &top_job->kept;
    for (size_t i = 0; i < grant->task_count; i++) {
        const char *host = grant->tasks[i].host;
        if (grant_has_host(kept, host))
            continue;
        struct grant_task *task = ARRAY_PUSH(kept->tasks, kept->task_count);
        STRING_COPY(task->host, host);
        task->cpu_milli = MAX(0, pool_free_cpu_milli(top_job->spare, host) -
                                     pool_free_cpu_milli(after_start, host));
        task->ram_mib =
            MAX(0, pool_free_ram_mib(top_job->spare, host) - pool_free_ram_mib(after_start, host));
    }
    pool_charge(top_job->spare, kept, top_job->entry->name);
}

static bool lacks_cards(const struct pool *pool, const struct request *request)
{
    AUTO_REQUEST struct request *cards_only = request_copy(request);
    for (size_t i = 0; i < cards_only->group_count; i++)
        cards_only->groups[i].cpu_milli = cards_only->groups[i].ram_mib = 0;
    return !place_fits(pool, cards_only);
}

static void keep_unit(struct top_job *top_job, const char *host, const char *uuid)
{
    AUTO_FREE char *reason = xasprintf("reserved for %s", top_job->entry->name);
    pool_withhold(top_job->spare, host, uuid, reason);
    strings_add(&top_job->units, uuid);
}

/* With no limits to go by, any running job may be the next to end. So any card that suits the
 * reserved job could be the one that completes its set. */
static void keep_all_that_suit(struct top_job *top_job, struct future *future,
                               const struct grant *grant)
{
    future_run_out(future);
    size_t count = 0;
    AUTO_FREE struct verdict *verdicts =
        place_verdicts(future->pool, top_job->entry->request, &count);
    for (const struct verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        if (verdict->fit == UNIT_FITS && grant_has_host(grant, verdict->node->name))
            keep_unit(top_job, verdict->node->name,
                      verdict->slice ? verdict->slice->uuid : verdict->gpu->uuid);
    }
}

static bool was_reserved_lately(const struct queue_entry *entry, int64_t now_ms)
{
    return entry->reserved_ms && now_ms >= entry->reserved_ms &&
           now_ms - entry->reserved_ms < TOP_JOB_PATIENCE_MS;
}

/* Fills the empty `future` and `grant`. Returns the entry's expected start, or NEVER_MS. */
static int64_t place_by_estimates(struct queue *queue, const struct pool *pool,
                                  const struct queue_entry *entry, int64_t now_ms,
                                  struct future *future, struct grant *grant)
{
    estimate_observe(queue, now_ms);
    future_init(future, BY_ESTIMATES, pool, entry, now_ms);
    return future_place(future, entry, grant) ? future->at_ms : NEVER_MS;
}

static void open_backfill(struct top_job *top_job, int64_t estimated_ms)
{
    int64_t promised_ms = top_job->entry->promised_ms;
    if (estimated_ms != NEVER_MS)
        top_job->backfill_until_ms = promised_ms ? MIN(estimated_ms, promised_ms) : estimated_ms;
    top_job->is_settled = true;
}

void top_job_estimate(struct top_job *top_job, struct queue *queue, const struct pool *pool,
                      int64_t now_ms)
{
    AUTO_GRANT struct grant grant = {0};
    AUTO_FUTURE struct future future = {0};
    if (top_job->entry && !top_job->is_settled)
        open_backfill(top_job,
                      place_by_estimates(queue, pool, top_job->entry, now_ms, &future, &grant));
}

void top_job_note_backfill(const struct top_job *top_job)
{
    if (top_job->start_ms == NEVER_MS && !top_job->entry->promised_ms)
        top_job->entry->promised_ms = top_job->backfill_until_ms;
}

/* ORDER_QUICK keeps the cards that are expected to be free first. But estimates change, and cards
 * that are let go are taken by others. So once the first estimate has passed, it keeps to the cards
 * of the oldest jobs, as ORDER_FAIR does. */
static void prefer_soonest_cards(struct top_job *top_job, struct queue *queue,
                                 const struct pool *pool, int64_t now_ms, struct future *future,
                                 struct grant *grant)
{
    struct queue_entry *entry = top_job->entry;
    if (queue->order != ORDER_QUICK || top_job->is_settled ||
        (entry->promised_ms && entry->promised_ms < now_ms))
        return;
    AUTO_GRANT struct grant soonest = {0};
    AUTO_FUTURE struct future expected = {0};
    int64_t estimated_ms = place_by_estimates(queue, pool, entry, now_ms, &expected, &soonest);
    open_backfill(top_job, estimated_ms);
    if (estimated_ms == NEVER_MS)
        return;
    SWAP(*grant, soonest);
    SWAP(*future, expected);
    entry->promised_ms = entry->promised_ms ? entry->promised_ms : estimated_ms;
}

bool top_job_plan(struct top_job *top_job, struct queue *queue, const struct pool *pool,
                  struct future *idle, struct queue_entry *entry, int64_t now_ms)
{
    if (!idle->pool) {
        future_init(idle, BY_LIMITS, pool, entry, now_ms);
        future_run_out(idle);
    }
    bool obstructed = !future_has_room(idle, entry);
    if (obstructed && !was_reserved_lately(entry, now_ms))
        return false;

    AUTO_GRANT struct grant grant = {0};
    AUTO_FUTURE struct future future = {0};
    future_init(&future, BY_LIMITS, pool, entry, now_ms);
    if (obstructed)
        pool_lift(future.pool, WITHHELD_INDEFINITELY);
    else
        entry->reserved_ms = now_ms;
    if (!future_place(&future, entry, &grant))
        return false;

    bool is_known = future.at_ms != NEVER_MS && !obstructed;
    *top_job = (struct top_job){entry, .start_ms = is_known ? future.at_ms : NEVER_MS,
                                .backfill_until_ms = is_known ? future.at_ms : 0,
                                .is_settled = is_known || obstructed, .spare = pool_copy(pool)};
    bool keeps_hosts = future.at_ms == NEVER_MS && lacks_cards(pool, entry->request);
    prefer_soonest_cards(top_job, queue, pool, now_ms, &future, &grant);
    pool_charge(future.pool, &grant, entry->name);
    keep_cpus_and_ram(top_job, future.pool, &grant);
    pool_release(future.pool, &grant, entry->name);
    for (size_t i = 0; i < grant.gpu_count; i++)
        keep_unit(top_job, grant.tasks[grant.gpus[i].task].host, grant.gpus[i].uuid);
    if (keeps_hosts)
        keep_all_that_suit(top_job, &future, &grant);
    return true;
}

void top_job_clear(struct top_job *top_job)
{
    pool_free(top_job->spare);
    grant_clear(&top_job->kept);
    strings_clear(&top_job->units);
    *top_job = (struct top_job){0};
}

struct pool *top_job_room(const struct top_job *top_job, struct pool *pool,
                          const struct queue_entry *entry, int64_t now_ms)
{
    if (!top_job->entry)
        return pool;
    if (entry->preemptible && !top_job->entry->preemptible)
        return top_job->start_ms > now_ms ? pool : top_job->spare;
    int64_t limit_s = entry->request->time_limit_s;
    bool ends_in_time = limit_s && now_ms + limit_s * 1000 <= top_job->backfill_until_ms;
    return ends_in_time ? pool : top_job->spare;
}

bool top_job_is_touched(const struct top_job *top_job, const struct grant *grant)
{
    for (size_t i = 0; i < grant->gpu_count; i++) {
        if (strings_contain(&top_job->units, grant->gpus[i].uuid))
            return true;
    }
    for (size_t i = 0; i < grant->task_count; i++) {
        const struct grant_task *task = &grant->tasks[i];
        if (grant_has_host(&top_job->kept, task->host) &&
            (task->cpu_milli > MAX(pool_free_cpu_milli(top_job->spare, task->host), 0) ||
             task->ram_mib > MAX(pool_free_ram_mib(top_job->spare, task->host), 0)))
            return true;
    }
    return false;
}
