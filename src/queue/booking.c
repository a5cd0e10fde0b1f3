#include "queue/booking.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "place/explain.h"

/* Whether a running job has any of the reservation's cards or hosts. */
static bool reservation_is_used_by(const struct reservation *reservation, const struct grant *grant)
{
    const struct grant *booked = &reservation->grant;
    for (size_t i = 0; reservation->is_maintenance && i < grant->task_count; i++) {
        if (grant_has_host(booked, grant->tasks[i].host))
            return true;
    }
    for (size_t i = 0; i < grant->gpu_count; i++) {
        if (grant_find(booked, grant->gpus[i].uuid))
            return true;
    }
    return false;
}

static int64_t deadline_ms_of(const struct queue_entry *entry)
{
    return queue_entry_deadline_ms(entry, entry->started_ms);
}

static bool is_gone_by(const struct queue_entry *entry, int64_t time_ms)
{
    return entry->preemptible ||
           queue_entry_query(entry, entry->started_ms).span.until_ms <= time_ms;
}

void booking_jobs_in_way(const struct reservation *reservation, const struct queue *queue,
                         struct strings *ids)
{
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct queue_entry *entry = queue->running[i];
        if (entry->reservation != reservation->id &&
            !is_gone_by(entry, reservation->span.from_ms) &&
            reservation_is_used_by(reservation, &entry->grant))
            strings_add(ids, job_id_label(entry->id).text);
    }
}

/* The pool as it will be at the reservation's beginning, without what others have booked. */
static struct pool *pool_during(const struct reservation *reservation,
                                const struct sched_pass *pass, bool yields)
{
    const struct queue *queue = pass->queue;
    const struct top_job *top_job = &pass->top_job;
    bool delays_top_job = top_job->entry && !top_job->entry->preemptible &&
                          reservation->span.until_ms > top_job->backfill_until_ms;
    struct pool *pool = pool_copy(yields && delays_top_job ? top_job->spare : pass->pool);
    pool_lift(pool, WITHHELD_BRIEFLY);
    for (size_t i = 0; i < queue->running_count; i++) {
        if (is_gone_by(queue->running[i], reservation->span.from_ms))
            pool_release(pool, &queue->running[i]->grant, queue->running[i]->name);
    }
    timeline_withhold(&queue->timeline, (struct timeline_query){.span = reservation->span}, pool);
    return pool;
}

bool booking_choose_cards(struct reservation *reservation, const struct sched_pass *pass,
                          const struct request *request, bool yields, struct text *obstacle)
{
    const struct queue *queue = pass->queue;
    AUTO_POOL struct pool *pool = pool_during(reservation, pass, yields);
    /* The oldest of the jobs with no limit are the likeliest to have ended. */
    for (size_t i = 0; i < queue->running_count && !place_fits(pool, request); i++) {
        const struct queue_entry *entry = queue->running[i];
        if (!entry->preemptible && deadline_ms_of(entry) == NEVER_MS)
            pool_release(pool, &entry->grant, entry->name);
    }
    if (place(pool, NULL, request, &reservation->grant))
        return true;
    place_explain_wait(pool, request, obstacle);
    return false;
}

bool booking_take_hosts(struct reservation *reservation, const struct sched_pass *pass,
                        const struct strings *hosts, struct text *obstacle)
{
    const struct queue *queue = pass->queue;
    struct grant *grant = &reservation->grant;
    reservation->is_maintenance = true;
    for (size_t i = 0; i < hosts->count; i++) {
        if (!grant_has_host(grant, hosts->items[i]))
            string_copy(ARRAY_PUSH(grant->tasks, grant->task_count)->host, HOST_NAME_SIZE,
                        hosts->items[i]);
    }
    AUTO_FREE struct reservation **others =
        (struct reservation **)map_values(&queue->timeline.by_id);
    for (size_t i = 0; i < queue->timeline.by_id.count; i++) {
        const struct reservation *other = others[i];
        if (time_spans_overlap(other->span, reservation->span) &&
            reservation_is_used_by(reservation, &other->grant)) {
            text_addf(obstacle, "reservation %" PRId64 " is in the way", other->id);
            return false;
        }
    }
    for (size_t i = 0; i < queue->running_count; i++) {
        const struct queue_entry *entry = queue->running[i];
        if (deadline_ms_of(entry) != NEVER_MS && !is_gone_by(entry, reservation->span.from_ms) &&
            reservation_is_used_by(reservation, &entry->grant)) {
            int64_t end_ms = queue_entry_query(entry, entry->started_ms).span.until_ms;
            text_addf(obstacle, "%s may run for another %s", entry->name,
                      age_label(MAX(end_ms - pass->now_ms + 999, 0) / 1000).text);
            return false;
        }
    }
    return true;
}
