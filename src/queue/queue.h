/* queue.h - the waiting and running jobs. Waiting jobs are served by priority, then by their
 * owners' decayed usage, then by age; but preemptible ones come after all others. Pure: the caller
 * passes in the time. */
#pragma once
#include "base/map.h"
#include "job/id.h"
#include "queue/heap.h"
#include "queue/usage.h"
#include "request/grant.h"
#include "request/request.h"

/* One user's usage and waiting jobs. An account lives as long as the queue. */
struct account {
    unsigned owner;
    int64_t max_gpus; /* held at once, or UNKNOWN; the caller sets it */
    struct usage usage;
    int64_t limited_milli; /* of the cards that it holds, those that count against `max_gpus` */
    struct heap classes;
};

/* A cap on how many of an array's members run at once. */
struct array_throttle {
    int limit, running;
};

/* A job as the queue sees it. The caller owns it, fills the first group of fields, and leaves them
 * alone while it waits or runs. */
struct queue_entry {
    struct heap_item item;

    struct job_id id; /* lower is older */
    char name[32];    /* "job 12.3", for reasons */
    int priority;
    bool preemptible;
    bool exempt;   /* from its owner's limit on cards */
    bool stopping; /* it runs, and is on its way out already; the caller sets it */
    struct account *account;
    const struct request *request;   /* give equal requests one address: they are tried as one */
    struct array_throttle *throttle; /* or NULL */

    struct job_class *job_class; /* while it waits */
    int64_t reserved_ms;         /* when a pass last found that it only needs jobs to end, or 0 */
    struct grant grant;          /* this and the rest while it runs */
    int64_t started_ms;
};

/* Waiting entries that differ only in age. If the first cannot start, none can, so the cost of a
 * pass does not grow with a sweep's length. */
struct job_class {
    struct heap_item item;
    struct heap entries;
};

struct queue {
    int64_t half_life_s; /* the caller sets it */
    struct account **accounts;
    size_t account_count;
    struct map classes;
    size_t waiting_count;
    struct queue_entry **running; /* oldest first */
    size_t running_count;
    size_t preemptible_count; /* of those */
};

struct queue *queue_new(int64_t half_life_s);

/* Leaves its entries to their owner. */
void queue_free(struct queue *queue);

/* Makes the account on first use. */
struct account *queue_account(struct queue *queue, unsigned owner);

/* Brings every account's usage up to `now_ms`. */
void queue_advance(struct queue *queue, int64_t now_ms);

void queue_add(struct queue *queue, struct queue_entry *entry);

/* Does nothing to a entry that is not waiting. */
void queue_remove(struct queue *queue, struct queue_entry *entry);

/* Makes a entry a running one, whether or not it was waiting. It takes over `grant`. */
void queue_start(struct queue *queue, struct queue_entry *entry, struct grant *grant,
                 int64_t now_ms);

/* Ends a running entry, and clears its grant. */
void queue_finish(struct queue *queue, struct queue_entry *entry, int64_t now_ms);
/* For a change to the first fields of a running entry: call it with -1 before, and with 1 after. */
void queue_count_running(struct queue *queue, const struct queue_entry *entry, int sign,
                         int64_t now_ms);

/* Whether `a` is served before `b`. */
bool queue_entry_before(const struct queue_entry *a, const struct queue_entry *b);

/* When a running entry's time limit ends it, or INT64_MAX. */
int64_t queue_entry_deadline_ms(const struct queue_entry *entry);

/* Cards in thousandths. A share counts as the larger of its two parts. */
int64_t grant_card_milli(const struct grant_gpu *part);
int64_t grant_gpu_milli(const struct grant *grant);
