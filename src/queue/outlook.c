#include "queue/outlook.h"

#include "base/alloc.h"
#include "place/explain.h"

/* Past this many jobs ahead, a forecast costs more than it tells. */
#define FORECAST_MAX_AHEAD 500

struct pool *outlook_room(const struct sched_pass *pass, const struct queue_entry *entry)
{
    const struct queue_entry *reserved = pass->top_job.entry;
    if (!reserved || !queue_entry_before(reserved, entry))
        return pass->pool;
    return top_job_room(&pass->top_job, pass->pool, entry, pass->now_ms);
}

/* The owner's next job, if it is another than `entry` and waits for their limit. */
static const struct queue_entry *limited_before(const struct queue_entry *entry)
{
    const struct job_class *job_class = heap_first(&entry->account->classes);
    const struct queue_entry *first = job_class ? heap_first(&job_class->entries) : NULL;
    bool limited = first && queue_entry_before(first, entry) && !queue_entry_throttled(first) &&
                   queue_entry_over_limit(first, request_least_gpu_milli(first->request));
    return limited ? first : NULL;
}

static bool say_limit(const struct queue_entry *entry, const struct queue_entry *first,
                      struct text *reason)
{
    const struct account *account = entry->account;
    text_addf(reason, "its owner holds %s GPUs, and the limit is %d",
              milli_label(account->limited_milli).text, (int)account->max_gpus);
    if (first)
        text_addf(reason, "; their %s is next", first->name);
    return true;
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
    int64_t least_milli = request_least_gpu_milli(entry->request);
    if (queue_entry_over_limit(entry, least_milli))
        return say_limit(entry, NULL, reason);
    if (least_milli && queue_entry_is_limited(entry) && limited_before(entry))
        return say_limit(entry, limited_before(entry), reason);

    struct pool *room = outlook_room(pass, entry);
    AUTO_GRANT struct grant grant = {0};
    if (place(room, pass->workload, entry->request, &grant))
        return queue_entry_over_limit(entry, grant_gpu_milli(&grant)) &&
               say_limit(entry, NULL, reason);
    if (say_impossible(pass->pool, entry->request, reason))
        return true;
    if (outlook_preempts(pass, entry)) {
        text_add(reason, "it starts once the preemptible jobs in its way have stopped");
        return true;
    }
    /* A reservation is worth naming only when it is all that stands in the way. */
    bool only_reserved = room != pass->pool && place_fits(pass->pool, entry->request);
    place_explain_wait(only_reserved ? room : pass->pool, entry->request, reason);
    return true;
}

static int compare_tickets(const void *a, const void *b)
{
    const struct queue_entry *const *first = a, *const *second = b;
    return queue_entry_before(*second, *first) - queue_entry_before(*first, *second);
}

/* Counts the entries before `entry`, and keeps as many as `ahead` has room for. */
static size_t find_ahead(const struct queue *queue, const struct queue_entry *entry,
                         const struct queue_entry **ahead)
{
    size_t count = 0;
    for (size_t i = 0; i < queue->account_count; i++) {
        const struct heap *classes = &queue->accounts[i]->classes;
        for (size_t j = 0; j < classes->count; j++) {
            const struct heap *entries = &((const struct job_class *)classes->items[j])->entries;
            for (size_t k = 0; k < entries->count; k++) {
                const struct queue_entry *other = (const struct queue_entry *)entries->items[k];
                if (queue_entry_before(other, entry) && count++ < FORECAST_MAX_AHEAD)
                    ahead[count - 1] = other;
            }
        }
    }
    return count;
}

int64_t outlook_start_ms(const struct sched_pass *pass, const struct queue_entry *entry,
                         size_t *ahead)
{
    const struct queue_entry *before[FORECAST_MAX_AHEAD];
    *ahead = find_ahead(pass->queue, entry, before);
    if (entry == pass->top_job.entry)
        return pass->top_job.start_ms;
    /* The forecast knows cards and time limits, and nothing of caps. */
    if (*ahead > FORECAST_MAX_AHEAD || queue_entry_throttled(entry) ||
        queue_entry_over_limit(entry, request_least_gpu_milli(entry->request)))
        return NEVER_MS;
    qsort(before, *ahead, sizeof *before, compare_tickets);

    AUTO_FUTURE struct future future = {0}, empty = {0};
    future_init(&future, pass->queue, pass->pool, entry, pass->now_ms);
    future_init(&empty, pass->queue, pass->pool, entry, pass->now_ms);
    future_run_out(&empty);
    AUTO_GRANT struct grant grant = {0};
    for (size_t i = 0; i < *ahead && future.at_ms != NEVER_MS; i++) {
        sched_pass_note_progress(pass);
        if (place_fits(empty.pool, before[i]->request) &&
            future_place(&future, before[i]->request, &grant))
            future_start(&future, before[i], &grant);
    }
    return future_place(&future, entry->request, &grant) ? future.at_ms : NEVER_MS;
}
