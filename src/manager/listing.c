#include "manager/listing.h"

#include "base/alloc.h"

/* As queue_entry_before has it. */
static bool description_before(const struct description *a, const struct description *b)
{
    bool a_eligible = a->standings[STANDING_ELIGIBLE], b_eligible = b->standings[STANDING_ELIGIBLE];
    if (a_eligible != b_eligible)
        return a_eligible;
    if (a->submission == b->submission && a->preemptible == b->preemptible &&
        a->priority == b->priority)
        return a->serial < b->serial;
    const struct description *both[] = {a, b};
    struct queue_entry entries[2];
    for (size_t i = 0; i < 2; i++) {
        const struct submission *submission = both[i]->submission;
        entries[i].id = job_id_whole(submission->number);
        entries[i].priority = both[i]->priority;
        entries[i].preemptible = both[i]->preemptible;
        entries[i].account = submission->owner->account;
    }
    return queue_entry_before(&entries[0], &entries[1]);
}

static bool item_before(const struct heap_item *a, const struct heap_item *b)
{
    return description_before((const struct description *)a, (const struct description *)b);
}

static size_t count_waiting(const struct description *description)
{
    return description->standings[STANDING_KEPT_BACK] + description->standings[STANDING_ELIGIBLE];
}

void listing_set_standing(struct job *job, enum job_standing standing)
{
    if (standing == job->standing)
        return;
    struct description *description = job->description;
    struct heap *heap = &job->submission->owner->waiting;
    heap->before = item_before;
    if (count_waiting(description))
        heap_remove(heap, &description->item);
    description->standings[job->standing] -= job->standing != STANDING_NONE;
    description->standings[standing] += standing != STANDING_NONE;
    job->standing = standing;
    if (count_waiting(description))
        heap_add(heap, &description->item);
}

void listing_clear(struct listing *listing)
{
    free(listing->jobs);
    *listing = (struct listing){0};
}

/* Takes the first description out of its heap, or gives NULL. */
static struct description *take_first(struct user *const *users, size_t count)
{
    struct description *best = NULL;
    for (size_t i = 0; i < count; i++) {
        struct description *first = heap_first(&users[i]->waiting);
        if (first && (!best || description_before(first, best)))
            best = first;
    }
    if (best)
        heap_remove(&best->submission->owner->waiting, &best->item);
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

static void fill(struct listing *listing, struct manager *m, size_t most_active, size_t most,
                 bool folds)
{
    m->listings_made++;
    struct job *job;
    TAILQ_FOREACH (job, &m->active, link) {
        if ((!folds || mark(job->submission)) && listing->count < most_active)
            *ARRAY_PUSH(listing->jobs, listing->count) = job;
    }
    listing->active_count = listing->count;

    queue_advance(m->queue, m->clock.wall_ms());
    AUTO_FREE struct user **users = (struct user **)map_values(&m->users);
    AUTO_FREE struct description **taken = NULL;
    size_t taken_count = 0;
    for (struct description *next;
         listing->count < most && (next = take_first(users, m->users.count));) {
        *ARRAY_PUSH(taken, taken_count) = next;
        if (!folds || mark(next->submission))
            add_waiting(listing, next, folds ? 1 : most - listing->count);
    }
    while (taken_count--)
        heap_add(&taken[taken_count]->submission->owner->waiting, &taken[taken_count]->item);
}

void listing_of_jobs(struct listing *listing, struct manager *m, size_t most_active, size_t most)
{
    fill(listing, m, most_active, most, false);
}

void listing_of_submissions(struct listing *listing, struct manager *m, size_t most_active,
                            size_t most)
{
    fill(listing, m, most_active, most, true);
}
