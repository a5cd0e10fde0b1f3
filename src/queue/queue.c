#include "queue/queue.h"

#include <stdio.h>

#include "base/alloc.h"

bool ticket_before(const struct ticket *a, const struct ticket *b)
{
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->account->usage.gpu_s != b->account->usage.gpu_s)
        return a->account->usage.gpu_s < b->account->usage.gpu_s;
    if (a->id.number != b->id.number)
        return a->id.number < b->id.number;
    return a->id.member < b->id.member;
}

/* Both heaps hold one account's tickets, so usage, which drifts, never decides their order. */
static bool item_before(const struct heap_item *a, const struct heap_item *b)
{
    return ticket_before((const struct ticket *)a, (const struct ticket *)b);
}

static bool lane_before(const struct heap_item *a, const struct heap_item *b)
{
    return ticket_before(heap_first(&((const struct lane *)a)->tickets),
                         heap_first(&((const struct lane *)b)->tickets));
}

struct queue *queue_new(int64_t half_life_s)
{
    struct queue *queue = xcalloc(1, sizeof *queue);
    queue->half_life_s = half_life_s;
    return queue;
}

static void lane_free(void *lane)
{
    free(((struct lane *)lane)->tickets.items);
    free(lane);
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    map_clear(&queue->lanes, lane_free);
    for (size_t i = 0; i < queue->account_count; i++) {
        free(queue->accounts[i]->lanes.items);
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
    *account = (struct account){owner, .max_gpus = UNKNOWN, .lanes.before = lane_before};
    *ARRAY_PUSH(queue->accounts, queue->account_count) = account;
    return account;
}

void queue_advance(struct queue *queue, int64_t now_ms)
{
    for (size_t i = 0; i < queue->account_count; i++)
        usage_advance(&queue->accounts[i]->usage, now_ms, queue->half_life_s);
}

struct lane_key {
    char text[80];
};

static struct lane_key lane_key(const struct ticket *ticket)
{
    struct lane_key key;
    snprintf(key.text, sizeof key.text, "%u %d %p %p", ticket->account->owner, ticket->priority,
             (const void *)ticket->request, (const void *)ticket->gate);
    return key;
}

void queue_add(struct queue *queue, struct ticket *ticket)
{
    struct lane_key key = lane_key(ticket);
    struct lane *lane = map_get(&queue->lanes, key.text);
    if (!lane) {
        lane = xcalloc(1, sizeof *lane);
        lane->tickets.before = item_before;
        map_put(&queue->lanes, key.text, lane);
    }
    heap_add(&lane->tickets, &ticket->item);
    if (lane->tickets.count == 1)
        heap_add(&ticket->account->lanes, &lane->item);
    else
        heap_update(&ticket->account->lanes, &lane->item);
    ticket->lane = lane;
    queue->waiting_count++;
}

void queue_remove(struct queue *queue, struct ticket *ticket)
{
    struct lane *lane = TAKE(ticket->lane);
    if (!lane)
        return;
    queue->waiting_count--;
    if (lane->tickets.count == 1) {
        heap_remove(&ticket->account->lanes, &lane->item);
        lane_free(map_remove(&queue->lanes, lane_key(ticket).text));
        return;
    }
    heap_remove(&lane->tickets, &ticket->item);
    heap_update(&ticket->account->lanes, &lane->item);
}

int64_t part_gpu_milli(const struct grant_gpu *part)
{
    return part->whole ? WHOLE_MILLI : MAX(part->memory_milli, part->compute_milli);
}

int64_t grant_gpu_milli(const struct grant *grant)
{
    int64_t milli = 0;
    for (size_t i = 0; i < grant->gpu_count; i++)
        milli += part_gpu_milli(&grant->gpus[i]);
    return milli;
}

static void count_running(const struct queue *queue, const struct ticket *ticket, int sign,
                          int64_t now_ms)
{
    usage_advance(&ticket->account->usage, now_ms, queue->half_life_s);
    ticket->account->usage.held_milli += sign * grant_gpu_milli(&ticket->grant);
    if (ticket->gate)
        ticket->gate->running += sign;
}

void queue_start(struct queue *queue, struct ticket *ticket, struct grant *grant, int64_t now_ms)
{
    queue_remove(queue, ticket);
    ticket->grant = *grant;
    *grant = (struct grant){0};
    ticket->started_ms = now_ms;
    *ARRAY_PUSH(queue->running, queue->running_count) = ticket;
    count_running(queue, ticket, 1, now_ms);
}

void queue_finish(struct queue *queue, struct ticket *ticket, int64_t now_ms)
{
    size_t kept = 0;
    for (size_t i = 0; i < queue->running_count; i++) {
        if (queue->running[i] != ticket)
            queue->running[kept++] = queue->running[i];
    }
    queue->running_count = kept;
    count_running(queue, ticket, -1, now_ms);
    grant_clear(&ticket->grant);
}

int64_t ticket_deadline_ms(const struct ticket *ticket)
{
    int64_t limit_s = ticket->request->time_limit_s;
    return limit_s ? ticket->started_ms + limit_s * 1000 : INT64_MAX;
}
