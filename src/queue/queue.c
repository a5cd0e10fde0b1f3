#include "queue/queue.h"

#include <stdio.h>

#include "base/alloc.h"

bool queue_entry_before(const struct queue_entry *a, const struct queue_entry *b)
{
    if (a->preemptible != b->preemptible)
        return b->preemptible;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->account->usage.gpu_s != b->account->usage.gpu_s)
        return a->account->usage.gpu_s < b->account->usage.gpu_s;
    if (a->id.number != b->id.number)
        return a->id.number < b->id.number;
    return a->id.index < b->id.index;
}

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
    for (size_t i = 0; i < queue->account_count; i++) {
        free(queue->accounts[i]->classes.items);
        free(queue->accounts[i]);
    }
    free(queue->accounts);
    free(queue->running);
    free(queue);
}

struct account *queue_account(struct queue *queue, unsigned owner)
{
    for (size_t i = 0; i < queue->account_count; i++) {
        if (queue->accounts[i]->owner == owner)
            return queue->accounts[i];
    }
    struct account *account = xcalloc(1, sizeof *account);
    *account = (struct account){owner, .max_gpus = UNKNOWN, .classes.before = class_before};
    *ARRAY_PUSH(queue->accounts, queue->account_count) = account;
    return account;
}

void queue_advance(struct queue *queue, int64_t now_ms)
{
    for (size_t i = 0; i < queue->account_count; i++)
        usage_advance(&queue->accounts[i]->usage, now_ms, queue->half_life_s);
}

struct class_key {
    char text[80];
};

static struct class_key class_key(const struct queue_entry *entry)
{
    struct class_key key;
    snprintf(key.text, sizeof key.text, "%u %d %d%d %p %p", entry->account->owner, entry->priority,
             entry->preemptible, entry->exempt, (const void *)entry->request,
             (const void *)entry->throttle);
    return key;
}

void queue_add(struct queue *queue, struct queue_entry *entry)
{
    struct class_key key = class_key(entry);
    struct job_class *job_class = map_get(&queue->classes, key.text);
    if (!job_class) {
        job_class = xcalloc(1, sizeof *job_class);
        job_class->entries.before = item_before;
        map_put(&queue->classes, key.text, job_class);
    }
    heap_add(&job_class->entries, &entry->item);
    if (job_class->entries.count == 1)
        heap_add(&entry->account->classes, &job_class->item);
    else
        heap_update(&entry->account->classes, &job_class->item);
    entry->job_class = job_class;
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

void queue_count_running(struct queue *queue, const struct queue_entry *entry, int sign,
                         int64_t now_ms)
{
    int64_t milli = sign * grant_gpu_milli(&entry->grant);
    usage_advance(&entry->account->usage, now_ms, queue->half_life_s);
    entry->account->usage.held_milli += milli;
    if (entry->preemptible)
        queue->preemptible_count += (size_t)sign;
    else
        entry->account->limited_milli += milli;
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
    queue_count_running(queue, entry, -1, now_ms);
    grant_clear(&entry->grant);
}

int64_t queue_entry_deadline_ms(const struct queue_entry *entry)
{
    int64_t limit_s = entry->request->time_limit_s;
    return limit_s ? entry->started_ms + limit_s * 1000 : INT64_MAX;
}
