/* queue.h - the waiting and running jobs. queue/order.h says whose turn it is. Pure: the caller
 * passes in the time. */
#pragma once
#include <sys/queue.h>

#include "job/id.h"
#include "queue/account.h"
#include "queue/runtimes.h"
#include "queue/timeline.h"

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
    bool exempt;   /* from the limits on cards */
    bool stopping; /* it runs, and is on its way out already; the caller sets it */
    struct account *account;
    const struct request *request;   /* give equal requests one address: they are tried as one */
    struct array_throttle *throttle; /* or NULL */
    const struct job_traits *traits; /* NULL if nothing is to be estimated */
    int64_t queued_ms;               /* when it was submitted, or last queued for another attempt */
    int64_t grace_s;                 /* from TERM to KILL */
    int64_t reservation;             /* the id of the one that it uses, which has begun; or 0 */
    int64_t end_by_ms; /* when it is ended, so as to be gone by the end of that; or 0 */

    struct job_class *job_class; /* this and the next two while it waits */
    int64_t reserved_ms;         /* when a pass last found that it only needs jobs to end, or 0 */
    int64_t promised_ms;         /* the first estimate of its start that a pass acted on, or 0 */
    struct grant grant;          /* this and the rest while it runs */
    int64_t started_ms;
};

/* Waiting entries that differ only in age. If the first cannot start, none can, so the cost of a
 * pass does not grow with a sweep's length. */
struct job_class {
    struct heap_item item;
    struct heap entries;
    int64_t delay_ms; /* as order_delay_ms last gave it */
    TAILQ_ENTRY(job_class) link;
};

enum queue_order { ORDER_FAIR, ORDER_QUICK };

struct queue {
    /* The caller sets these two. */
    int64_t half_life_s;
    int64_t scripts_s; /* the most that a job holds its cards for a prolog and an epilog */

    enum queue_order order;
    struct accounts accounts;
    struct timeline timeline;
    struct runtimes *runtimes;
    int64_t observed_ms; /* when `runtimes` was last told of the running entries, or 0 */
    uint64_t pass_count;

    struct map classes;
    TAILQ_HEAD(, job_class) by_staleness; /* of their delays */
    size_t waiting_count;
    struct queue_entry **running; /* oldest first */
    size_t running_count;
    size_t preemptible_count; /* of those */
};

struct queue *queue_new(int64_t half_life_s);

/* Leaves its entries and reservations to their owner. */
void queue_free(struct queue *queue);

void queue_set_order(struct queue *queue, enum queue_order order);

/* Makes the account on first use. `project` may be NULL. */
struct account *queue_account(struct queue *queue, unsigned owner, const char *project);

/* Brings every account's usage up to `now_ms`. */
void queue_advance(struct queue *queue, int64_t now_ms);

void queue_add(struct queue *queue, struct queue_entry *entry);

/* Does nothing to an entry that is not waiting. */
void queue_remove(struct queue *queue, struct queue_entry *entry);

/* Makes an entry a running one, whether or not it was waiting. It takes over `grant`. */
void queue_start(struct queue *queue, struct queue_entry *entry, struct grant *grant,
                 int64_t now_ms);

/* Ends a running entry, and clears its grant. */
void queue_finish(struct queue *queue, struct queue_entry *entry, int64_t now_ms);
/* For a change to the first fields of a running entry: call it with -1 before, and with 1 after. */
void queue_count_running(struct queue *queue, const struct queue_entry *entry, int sign,
                         int64_t now_ms);

/* When its time limit, or its reservation's end, ends an entry that starts then; or NEVER_MS. */
int64_t queue_entry_deadline_ms(const struct queue_entry *entry, int64_t started_ms);

/* For how long it may hold its cards beyond its time limit. */
int64_t queue_entry_overrun_ms(const struct queue_entry *entry);

/* Whether so little of its reservation is left that it would be ended as soon as it had started:
 * less than a tenth, and less than a minute. */
bool queue_entry_is_too_late(const struct queue_entry *entry, int64_t now_ms);

/* The reservations that an entry which starts then must keep off. */
struct timeline_query queue_entry_query(const struct queue_entry *entry, int64_t started_ms);

/* Cards in thousandths. A share counts as the larger of its two parts. */
int64_t grant_card_milli(const struct grant_gpu *part);
int64_t grant_gpu_milli(const struct grant *grant);

/* The least that a request can count as; a share's part depends on its card. */
int64_t request_least_gpu_milli(const struct request *request);
