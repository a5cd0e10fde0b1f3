#include "queue/queue.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "queue/order.h"

/* Any hand-over may take this long, so a grace up to it needs no room before a reservation. */
#define BRIEF_GRACE_S 10
#define MINUTE_MS 60000

/* Both heaps hold one account's entries, so usage, which drifts, never decides their order. */
static bool item_before(const struct heap_item *a, const struct heap_item *b)
{
    return queue_entry_before((const struct queue_entry *)a, (const struct queue_entry *)b);
}

static bool class_before(const struct heap_item *a, const struct heap_item *b)
{
    return queue_entry_before(heap_first(&((const struct job_class *)a)->entries),
                              heap_first(&((const struct job_class *)b)->entries));
}

struct queue *queue_new(int64_t half_life_s)
{
    struct queue *queue = xcalloc(1, sizeof *queue);
    queue->half_life_s = half_life_s;
    queue->runtimes = runtimes_new();
    TAILQ_INIT(&queue->by_staleness);
    return queue;
}

static void class_free(void *job_class)
{
    free(((struct job_class *)job_class)->entries.items);
    free(job_class);
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    map_clear(&queue->classes, class_free);
    accounts_clear(&queue->accounts);
    timeline_clear(&queue->timeline);
    runtimes_free(queue->runtimes);
    free(queue->running);
    free(queue);
}

void queue_set_order(struct queue *queue, enum queue_order order)
{
    AUTO_FREE struct queue_entry **waiting = NULL;
    size_t count = 0;
    while (order != queue->order && queue->waiting_count) {
        struct queue_entry *entry = heap_first(&TAILQ_FIRST(&queue->by_staleness)->entries);
        *ARRAY_PUSH(waiting, count) = entry;
        queue_remove(queue, entry);
    }
    queue->order = order;
    for (size_t i = 0; i < count; i++)
        queue_add(queue, waiting[i]);
}

struct account *queue_account(struct queue *queue, unsigned owner, const char *project)
{
    struct account *account = accounts_get(&queue->accounts, owner, project);
    account->queue = queue;
    account->classes.before = class_before;
    return account;
}

void queue_advance(struct queue *queue, int64_t now_ms)
{
    accounts_advance(&queue->accounts, now_ms, queue->half_life_s);
}

struct class_key {
    char text[160];
};

static struct class_key class_key(const struct queue_entry *entry)
{
    bool by_traits = entry->account->queue->order == ORDER_QUICK && entry->traits;
    struct class_key key;
    snprintf(key.text, sizeof key.text, "%p %d %d%d %p %p %" PRId64 " %" PRId64 " %" PRIx64,
             (const void *)entry->account, entry->priority, entry->preemptible, entry->exempt,
             (const void *)entry->request, (const void *)entry->throttle, entry->grace_s,
             entry->reservation, by_traits ? bytes_hash(entry->traits, sizeof *entry->traits) : 0);
    return key;
}

void queue_add(struct queue *queue, struct queue_entry *entry)
{
    struct class_key key = class_key(entry);
    struct job_class *job_class = map_get(&queue->classes, key.text);
    if (!job_class) {
        job_class = xcalloc(1, sizeof *job_class);
        job_class->entries.before = item_before;
        job_class->delay_ms = order_delay_ms(entry);
        map_put(&queue->classes, key.text, job_class);
        TAILQ_INSERT_HEAD(&queue->by_staleness, job_class, link);
    }
    entry->job_class = job_class;
    heap_add(&job_class->entries, &entry->item);
    if (job_class->entries.count == 1)
        heap_add(&entry->account->classes, &job_class->item);
    else
        heap_update(&entry->account->classes, &job_class->item);
    queue->waiting_count++;
}

void queue_remove(struct queue *queue, struct queue_entry *entry)
{
    struct job_class *job_class = TAKE(entry->job_class);
    if (!job_class)
        return;
    queue->waiting_count--;
    if (job_class->entries.count == 1) {
        heap_remove(&entry->account->classes, &job_class->item);
        TAILQ_REMOVE(&queue->by_staleness, job_class, link);
        class_free(map_remove(&queue->classes, class_key(entry).text));
        return;
    }
    heap_remove(&job_class->entries, &entry->item);
    heap_update(&entry->account->classes, &job_class->item);
}

int64_t grant_card_milli(const struct grant_gpu *part)
{
    return part->whole ? WHOLE_MILLI : MAX(part->memory_milli, part->compute_milli);
}

int64_t grant_gpu_milli(const struct grant *grant)
{
    int64_t milli = 0;
    for (size_t i = 0; i < grant->gpu_count; i++)
        milli += grant_card_milli(&grant->gpus[i]);
    return milli;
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

void queue_count_running(struct queue *queue, const struct queue_entry *entry, int sign,
                         int64_t now_ms)
{
    int64_t milli = sign * grant_gpu_milli(&entry->grant);
    usage_advance(&entry->account->usage, now_ms, queue->half_life_s);
    entry->account->usage.held_milli += milli;
    if (entry->preemptible)
        queue->preemptible_count += (size_t)sign;
    else
        entry->account->quota->held_milli += milli;
    if (!entry->preemptible && entry->account->project)
        entry->account->project->quota.held_milli += milli;
    if (entry->throttle)
        entry->throttle->running += sign;
}

void queue_start(struct queue *queue, struct queue_entry *entry, struct grant *grant,
                 int64_t now_ms)
{
    queue_remove(queue, entry);
    entry->grant = *grant;
    *grant = (struct grant){0};
    entry->started_ms = now_ms;
    entry->promised_ms = 0;
    entry->stopping = false;
    *ARRAY_PUSH(queue->running, queue->running_count) = entry;
    queue_count_running(queue, entry, 1, now_ms);
}

void queue_finish(struct queue *queue, struct queue_entry *entry, int64_t now_ms)
{
    size_t kept = 0;
    for (size_t i = 0; i < queue->running_count; i++) {
        if (queue->running[i] != entry)
            queue->running[kept++] = queue->running[i];
    }
    queue->running_count = kept;
    queue->observed_ms = 0;
    queue_count_running(queue, entry, -1, now_ms);
    grant_clear(&entry->grant);
}

int64_t queue_entry_deadline_ms(const struct queue_entry *entry, int64_t started_ms)
{
    int64_t limit_s = entry->request->time_limit_s;
    int64_t deadline_ms =
        limit_s && started_ms != NEVER_MS ? started_ms + limit_s * 1000 : NEVER_MS;
    return entry->end_by_ms ? MIN(deadline_ms, entry->end_by_ms) : deadline_ms;
}

int64_t queue_entry_overrun_ms(const struct queue_entry *entry)
{
    int64_t grace_s = entry->grace_s > BRIEF_GRACE_S ? entry->grace_s : 0;
    return (grace_s + entry->account->queue->scripts_s) * 1000;
}

bool queue_entry_is_too_late(const struct queue_entry *entry, int64_t now_ms)
{
    const struct reservation *own =
        timeline_find(&entry->account->queue->timeline, entry->reservation);
    return own && entry->end_by_ms - now_ms <
                      MIN((own->span.until_ms - own->span.from_ms) / 10, MINUTE_MS);
}

struct timeline_query queue_entry_query(const struct queue_entry *entry, int64_t started_ms)
{
    /* A preemptible job need only have time to stop. */
    int64_t end_ms = entry->preemptible ? started_ms : queue_entry_deadline_ms(entry, started_ms);
    if (end_ms != NEVER_MS)
        end_ms += queue_entry_overrun_ms(entry);
    return (struct timeline_query){{started_ms, MAX(end_ms, started_ms + 1)},
                                   entry->reservation,
                                   .maintenance_only = entry->preemptible};
}
