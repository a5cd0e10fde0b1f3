#include "queue/order.h"

#include <math.h>

#include "base/alloc.h"
#include "queue/estimate.h"

#define HOUR_MS 3600000.0
/* The delay of a job that is expected to have one card for an hour. It grows with the number of
 * cards, which is certain, and with the square root of the run time, which may be far out. */
#define DELAY_OF_ONE_GPU_HOUR_MS (8 * HOUR_MS)
/* Past use delays a job by as long as so many cards would take to do that work. Between projects it
 * counts for more, since their weights are a promise. */
#define CARDS_FOR_A_USERS_USE 8
#define CARDS_FOR_A_PROJECTS_USE 1

int64_t order_delay_ms(const struct queue_entry *entry)
{
    if (entry->account->queue->order != ORDER_QUICK)
        return 0;
    double cards = fmax((double)request_least_gpu_milli(entry->request) / WHOLE_MILLI, 1);
    double hours = (double)estimate_run(entry).run_ms / HOUR_MS;
    return llround(DELAY_OF_ONE_GPU_HOUR_MS * cards * sqrt(hours));
}

/* The best-placed user of a project has the project's own standing, and the others come later. */
static int64_t delay_for_past_use_ms(const struct account *account)
{
    bool has_projects = account->queue->accounts.project_count > 0;
    double delay_s = account_weighted_gpu_s(account) /
                     (has_projects ? CARDS_FOR_A_PROJECTS_USE : CARDS_FOR_A_USERS_USE);
    if (account->project)
        delay_s +=
            fmax(account->usage.gpu_s - account->project->least_gpu_s, 0) / CARDS_FOR_A_USERS_USE;
    return llround(delay_s * 1000);
}

bool turn_before(const struct turn *a, const struct turn *b)
{
    if (a->has_reservation != b->has_reservation)
        return a->has_reservation;
    if (a->preemptible != b->preemptible)
        return b->preemptible;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->account->queue->order == ORDER_QUICK) {
        int64_t later_ms = a->due_ms - b->due_ms;
        if (a->account != b->account)
            later_ms += delay_for_past_use_ms(a->account) - delay_for_past_use_ms(b->account);
        if (later_ms)
            return later_ms < 0;
    } else if (account_weighted_gpu_s(a->account) != account_weighted_gpu_s(b->account)) {
        return account_weighted_gpu_s(a->account) < account_weighted_gpu_s(b->account);
    } else if (a->account->usage.gpu_s != b->account->usage.gpu_s) {
        return a->account->usage.gpu_s < b->account->usage.gpu_s;
    }
    return job_id_before(a->id, b->id);
}

/* An entry that is not in the queue is judged as if it were. */
static struct turn queue_entry_turn(const struct queue_entry *entry)
{
    int64_t delay_ms = entry->job_class ? entry->job_class->delay_ms : order_delay_ms(entry);
    return (struct turn){entry->account,          entry->id,
                         entry->priority,         entry->preemptible,
                         entry->reservation != 0, entry->queued_ms + delay_ms};
}

bool queue_entry_before(const struct queue_entry *a, const struct queue_entry *b)
{
    struct turn first = queue_entry_turn(a), second = queue_entry_turn(b);
    return turn_before(&first, &second);
}

void order_refresh(struct queue *queue, size_t most, int64_t now_ms)
{
    if (queue->order != ORDER_QUICK || queue->classes.count < 2)
        return;
    estimate_observe(queue, now_ms);
    for (size_t i = MIN(most, queue->classes.count); i > 0; i--) {
        struct job_class *stalest = TAILQ_FIRST(&queue->by_staleness);
        const struct queue_entry *first = heap_first(&stalest->entries);
        stalest->delay_ms = order_delay_ms(first);
        heap_update(&first->account->classes, &stalest->item);
        TAILQ_REMOVE(&queue->by_staleness, stalest, link);
        TAILQ_INSERT_TAIL(&queue->by_staleness, stalest, link);
    }
}

/* An entry that could be the next, since all that is above it in the heaps has been taken. */
struct candidate {
    struct heap_item item;
    const struct queue_entry *entry;
};

static bool candidate_before(const struct heap_item *a, const struct heap_item *b)
{
    return queue_entry_before(((const struct candidate *)a)->entry,
                              ((const struct candidate *)b)->entry);
}

static void offer_entry(struct heap *candidates, const struct heap *entries, size_t place)
{
    if (place >= entries->count)
        return;
    struct candidate *candidate = xcalloc(1, sizeof *candidate);
    candidate->entry = (const struct queue_entry *)entries->items[place];
    heap_add(candidates, &candidate->item);
}

static void offer_class(struct heap *candidates, const struct heap *classes, size_t place)
{
    if (place < classes->count)
        offer_entry(candidates, &((const struct job_class *)classes->items[place])->entries, 0);
}

size_t order_first_entries(const struct queue *queue, const struct queue_entry **first, size_t most)
{
    struct heap candidates = {.before = candidate_before};
    for (size_t i = 0; i < queue->accounts.count; i++)
        offer_class(&candidates, &queue->accounts.items[i]->classes, 0);
    size_t count = 0;
    while (count < most && candidates.count) {
        AUTO_FREE struct candidate *best = heap_first(&candidates);
        heap_remove(&candidates, &best->item);
        const struct queue_entry *entry = first[count++] = best->entry;
        const struct job_class *job_class = entry->job_class;
        for (size_t child = 1; child <= 2; child++) {
            offer_entry(&candidates, &job_class->entries, 2 * entry->item.place + child);
            if (entry->item.place == 0)
                offer_class(&candidates, &entry->account->classes,
                            2 * job_class->item.place + child);
        }
    }
    for (size_t i = 0; i < candidates.count; i++)
        free(candidates.items[i]);
    free(candidates.items);
    return count;
}

size_t order_count_ahead(const struct queue *queue, const struct queue_entry *entry)
{
    size_t count = 0;
    const struct job_class *job_class;
    TAILQ_FOREACH (job_class, &queue->by_staleness, link) {
        for (size_t i = 0; i < job_class->entries.count; i++)
            count += queue_entry_before((const void *)job_class->entries.items[i], entry);
    }
    return count;
}
