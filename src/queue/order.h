/* order.h - whose turn it is.
 *
 * Jobs in a reservation come first, since they have cards of their own, and preemptible ones last.
 * Then a higher priority goes first. Within a priority:
 *
 * - ORDER_FAIR serves the project that has used least for its weight, then its user who has used
 *   least, then the oldest job.
 * - ORDER_QUICK serves the job that is due first. A job is due some time after it is queued, and
 *   that delay grows with the work that it is expected to do and with past use. So a
 *   small job overtakes a large one, but only for a while: once the large one is due, every job
 *   submitted from then on comes after it. */
#pragma once
#include "queue/queue.h"

/* What decides the place of a job, or of jobs that were submitted together. */
struct turn {
    struct account *account;
    struct job_id id;
    int priority;
    bool preemptible, has_reservation;
    int64_t due_ms; /* not counting its owner's or its project's past use */
};

bool turn_before(const struct turn *a, const struct turn *b);

bool queue_entry_before(const struct queue_entry *a, const struct queue_entry *b);

/* How long after its submission the entry is due, by today's estimate. 0 under ORDER_FAIR. */
int64_t order_delay_ms(const struct queue_entry *entry);

/* Estimates change as jobs run and end. This works out again the delays of up to `most` classes,
 * beginning with the stalest, so that its cost does not grow with the queue. */
void order_refresh(struct queue *queue, size_t most, int64_t now_ms);

/* Fills `first` with up to `most` waiting entries, in order, and returns how many. */
size_t order_first_entries(const struct queue *queue, const struct queue_entry **first,
                           size_t most);

/* Counts the waiting entries that come before this one. */
size_t order_count_ahead(const struct queue *queue, const struct queue_entry *entry);
