#include "queue/outlook.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "place/explain.h"

bool outlook_is_behind_top_job(const struct sched_pass *pass, const struct queue_entry *entry)
{
    return pass->top_job.entry && queue_entry_before(pass->top_job.entry, entry);
}

struct pool *outlook_room(const struct sched_pass *pass, const struct queue_entry *entry)
{
    return sched_pass_room(pass, entry, outlook_is_behind_top_job(pass, entry));
}

/* The first job before `entry` that waits for a limit which holds for `entry` too, or NULL. */
static const struct queue_entry *limited_before(const struct queue *queue,
                                                const struct queue_entry *entry)
{
    const struct account *own = entry->account;
    const struct queue_entry *found = NULL;
    for (size_t i = 0; i < queue->accounts.count; i++) {
        const struct job_class *job_class = heap_first(&queue->accounts.items[i]->classes);
        const struct queue_entry *first = job_class ? heap_first(&job_class->entries) : NULL;
        if (!first || queue_entry_throttled(first) ||
            !queue_entry_before(first, found ? found : entry))
            continue;
        int64_t least_milli = request_least_gpu_milli(first->request);
        const struct quota *passed = queue_entry_over_limit(first, least_milli);
        if (passed && quota_could_allow(passed, least_milli) &&
            (passed == own->quota || (own->project && passed == &own->project->quota)))
            found = first;
    }
    return found;
}

/* Returns false, adding nothing, unless `entry` would pass a limit with `gpu_milli`. */
static bool say_limit(const struct queue_entry *entry, int64_t gpu_milli, struct text *reason)
{
    const struct quota *quota = queue_entry_over_limit(entry, gpu_milli);
    if (!quota)
        return false;
    AUTO_FREE char *holder = quota == entry->account->quota
                                 ? xstrdup("its owner")
                                 : xasprintf("the project %s", entry->account->project->name);
    if (quota_could_allow(quota, gpu_milli))
        text_addf(reason, "%s holds %s GPUs, and the limit is %d", holder,
                  milli_label(quota->held_milli).text, (int)quota->max_gpus);
    else
        text_addf(reason, "it needs more GPUs than %s may hold: the limit is %d", holder,
                  (int)quota->max_gpus);
    return true;
}

bool outlook_limit(const struct sched_pass *pass, const struct queue_entry *entry,
                   struct text *reason)
{
    int64_t least_milli = request_least_gpu_milli(entry->request);
    if (say_limit(entry, least_milli, reason))
        return true;
    const struct queue_entry *first =
        least_milli && queue_entry_is_limited(entry) ? limited_before(pass->queue, entry) : NULL;
    if (!first)
        return false;
    say_limit(first, request_least_gpu_milli(first->request), reason);
    text_addf(reason, "; %s%s is next",
              first->account->owner == entry->account->owner ? "their " : "", first->name);
    return true;
}

/* Cards are left out in the order in which their reservations begin, until the rest are too few. */
const struct reservation *outlook_reservation_in_way(const struct sched_pass *pass,
                                                     const struct queue_entry *entry)
{
    const struct timeline *timeline = &pass->queue->timeline;
    if (!timeline->track_count || entry->reservation || !place_fits(pass->pool, entry->request))
        return NULL;
    const struct timeline_query whole = queue_entry_query(entry, pass->now_ms);
    AUTO_POOL struct pool *pool = pool_copy(pass->pool);
    const struct reservation *in_way = NULL;
    for (;;) {
        AUTO_GRANT struct grant grant = {0};
        if (!place(pool, NULL, entry->request, &grant))
            return in_way;
        if (!(in_way = timeline_overlap(timeline, whole, &grant).first_to_begin))
            return NULL;
        struct timeline_query until_then = whole;
        until_then.span.until_ms = MAX(in_way->span.from_ms, pass->now_ms) + 1;
        timeline_withhold(timeline, until_then, pool);
    }
}

static void say_reservation(const struct sched_pass *pass, const struct queue_entry *entry,
                            struct text *reason)
{
    const struct reservation *in_way = outlook_reservation_in_way(pass, entry);
    if (!in_way)
        return;
    const char *purpose = in_way->is_maintenance ? " for maintenance" : "";
    int64_t until_begin_s = (in_way->span.from_ms - pass->now_ms + 999) / 1000;
    if (until_begin_s <= 0)
        text_addf(reason, "reservation %" PRId64 "%s lasts another %s; ", in_way->id, purpose,
                  age_label((in_way->span.until_ms - pass->now_ms + 999) / 1000).text);
    else
        text_addf(reason, "%sit could run into reservation %" PRId64 "%s, which begins in %s; ",
                  entry->request->time_limit_s ? "" : "with no --time ", in_way->id, purpose,
                  age_label(until_begin_s).text);
}

/* It was possible when it was accepted, so a card has been lost or changed since. */
static bool say_impossible(const struct pool *pool, const struct request *request,
                           struct text *reason)
{
    AUTO_TEXT struct text why = {0};
    if (place_could_ever(pool, request, &why))
        return false;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text_get(&why), '\n');
    AUTO_FREE char *line = strings_join(&lines, "; ");
    text_addf(reason, "it cannot run on the cards as they now are: %s", line);
    return true;
}

bool outlook_preempts(const struct sched_pass *pass, const struct queue_entry *entry)
{
    const struct vacancy *vacancy = sched_pass_vacancy(pass, entry, outlook_room(pass, entry));
    return vacancy && place_fits(vacancy->utmost, entry->request);
}

bool outlook_reason(const struct sched_pass *pass, const struct queue_entry *entry,
                    struct text *reason)
{
    sched_pass_note_progress(pass);
    if (queue_entry_throttled(entry)) {
        text_addf(reason, "%d of its array %s running, and --max-running is %d",
                  entry->throttle->running, entry->throttle->running == 1 ? "is" : "are",
                  entry->throttle->limit);
        return true;
    }
    if (outlook_limit(pass, entry, reason))
        return true;
    if (queue_entry_is_too_late(entry, pass->now_ms)) {
        text_addf(reason,
                  "reservation %" PRId64 " is about to end; it will then wait as an ordinary job",
                  entry->reservation);
        return true;
    }
    const struct queue_entry *first = sched_pass_first_in_reservation(pass, entry);
    if (first && queue_entry_before(first, entry)) {
        text_addf(reason, "%s comes before it in reservation %" PRId64, first->name,
                  entry->reservation);
        return true;
    }
    struct pool *room = outlook_room(pass, entry);
    AUTO_GRANT struct grant grant = {0};
    if (place(room, pass->workload, entry->request, &grant))
        return say_limit(entry, grant_gpu_milli(&grant), reason);
    if (say_impossible(pass->pool, entry->request, reason))
        return true;
    if (outlook_preempts(pass, entry)) {
        text_add(reason, "it starts once the preemptible jobs in its way have stopped");
        return true;
    }
    say_reservation(pass, entry, reason);
    /* What is kept for the top job is worth naming only when it is all that stands in the way. */
    room = sched_pass_room(pass, entry, false);
    place_explain_wait(place_fits(room, entry->request) ? outlook_room(pass, entry) : room,
                       entry->request, reason);
    return true;
}
