#include "manager/listing.h"

#include "base/alloc.h"
#include "queue/estimate.h"

/* The descriptions of one account's waiting jobs. Past use, which drifts, never decides their
 * order. */
struct account_listing {
    const struct account *account;
    struct heap descriptions;
    enum queue_order order; /* in which it was last sorted */
};

static bool description_before(const struct description *a, const struct description *b)
{
    bool a_eligible = a->standings[STANDING_ELIGIBLE], b_eligible = b->standings[STANDING_ELIGIBLE];
    if (a_eligible != b_eligible)
        return a_eligible;
    if (turn_before(&a->turn, &b->turn))
        return true;
    return !turn_before(&b->turn, &a->turn) && a->serial < b->serial;
}

static bool item_before(const struct heap_item *a, const struct heap_item *b)
{
    return description_before((const struct description *)a, (const struct description *)b);
}

static size_t count_waiting(const struct description *description)
{
    return description->standings[STANDING_KEPT_BACK] + description->standings[STANDING_ELIGIBLE];
}

static struct heap *heap_of(struct manager *m, const struct account *account)
{
    for (size_t i = 0; i < m->listing_count; i++) {
        if (m->listings[i]->account == account)
            return &m->listings[i]->descriptions;
    }
    struct account_listing *listing = xcalloc(1, sizeof *listing);
    *listing = (struct account_listing){account, .descriptions.before = item_before,
                                        .order = m->queue->order};
    *ARRAY_PUSH(m->listings, m->listing_count) = listing;
    return &listing->descriptions;
}

void listings_free(struct manager *m)
{
    for (size_t i = 0; i < m->listing_count; i++) {
        free(m->listings[i]->descriptions.items);
        free(m->listings[i]);
    }
    free(m->listings);
}

void listing_set_standing(struct job *job, enum job_standing standing)
{
    bool has_reservation = job->entry.reservation;
    struct description *description = job->description;
    if (standing == job->standing &&
        (!standing || has_reservation == description->turn.has_reservation))
        return;
    struct submission *submission = job->submission;
    struct manager *m = submission->manager;
    /* A job inside another is listed as its owner's others are. */
    struct account *account = queue_account(m->queue, submission->owner->uid, description->project);
    struct heap *heap = heap_of(m, account);
    if (count_waiting(description))
        heap_remove(heap, &description->item);
    description->standings[job->standing] -= job->standing != STANDING_NONE;
    description->standings[standing] += standing != STANDING_NONE;
    job->standing = standing;
    description->turn = (struct turn){account,
                                      job_id_whole(submission->number),
                                      description->priority,
                                      description->preemptible,
                                      has_reservation,
                                      job->entry.queued_ms};
    description->queued_ms = job->entry.queued_ms;
    if (count_waiting(description))
        heap_add(heap, &description->item);
}

/* Under ORDER_QUICK the order follows the estimates, so it must be worked out again. */
static void sort_by_estimates(struct heap *heap)
{
    size_t count = heap->count;
    heap->count = 0;
    AUTO_FREE struct heap_item **items = TAKE(heap->items);
    for (size_t i = 0; i < count; i++) {
        struct description *description = (struct description *)items[i];
        struct queue_entry entry = {.account = description->turn.account,
                                    .request = description_request(description),
                                    .traits = &description->traits};
        description->turn.due_ms = description->queued_ms + order_delay_ms(&entry);
        heap_add(heap, &description->item);
    }
}

void listing_clear(struct listing *listing)
{
    free(listing->jobs);
    *listing = (struct listing){0};
}

/* Takes the first description out of its heap, or gives NULL. */
static struct description *take_first(struct manager *m)
{
    struct description *best = NULL;
    for (size_t i = 0; i < m->listing_count; i++) {
        struct description *first = heap_first(&m->listings[i]->descriptions);
        if (first && (!best || description_before(first, best)))
            best = first;
    }
    if (best)
        heap_remove(heap_of(m, best->turn.account), &best->item);
    return best;
}

/* Returns whether the submission is new to this listing. */
static bool mark(struct submission *submission)
{
    bool is_new = submission->listed_in != submission->manager->listings_made;
    submission->listed_in = submission->manager->listings_made;
    return is_new;
}

static void add_waiting(struct listing *listing, const struct description *description, size_t most)
{
    struct submission *submission = description->submission;
    size_t left = MIN(count_waiting(description), most);
    for (struct job *job = submission_first_waiting(submission); left; job++) {
        if (job->description != description || job->standing == STANDING_NONE)
            continue;
        *ARRAY_PUSH(listing->jobs, listing->count) = job;
        left--;
    }
}

static void add_active(struct listing *listing, struct manager *m, size_t most, bool folds)
{
    struct job *job;
    TAILQ_FOREACH (job, &m->active, link) {
        if ((!folds || mark(job->submission)) && listing->count < most)
            *ARRAY_PUSH(listing->jobs, listing->count) = job;
    }
    listing->active_count = listing->count;
}

static void fill_with_waiting(struct listing *listing, struct manager *m, size_t most, bool folds)
{
    if (!most)
        return;
    queue_advance(m->queue, m->clock.wall_ms());
    if (m->queue->order == ORDER_QUICK)
        estimate_observe(m->queue, m->clock.wall_ms());
    for (size_t i = 0; i < m->listing_count; i++) {
        if (m->queue->order == ORDER_QUICK || m->listings[i]->order == ORDER_QUICK)
            sort_by_estimates(&m->listings[i]->descriptions);
        m->listings[i]->order = m->queue->order;
    }
    AUTO_FREE struct description **taken = NULL;
    size_t taken_count = 0;
    for (struct description *next; listing->count < most && (next = take_first(m));) {
        *ARRAY_PUSH(taken, taken_count) = next;
        if (!folds || mark(next->submission))
            add_waiting(listing, next, folds ? 1 : most - listing->count);
    }
    while (taken_count--)
        heap_add(heap_of(m, taken[taken_count]->turn.account), &taken[taken_count]->item);
}

void listing_of_jobs(struct listing *listing, struct manager *m, size_t most_active, size_t most)
{
    add_active(listing, m, most_active, false);
    fill_with_waiting(listing, m, most, false);
}

void listing_of_submissions(struct listing *listing, struct manager *m, size_t most_active,
                            size_t most)
{
    m->listings_made++;
    add_active(listing, m, most_active, true);
    fill_with_waiting(listing, m, most, true);
}

void listing_of_waiting(struct listing *listing, struct manager *m, size_t most)
{
    m->listings_made++;
    fill_with_waiting(listing, m, most, true);
}
