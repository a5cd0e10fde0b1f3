/* estimate.h - when the queue's jobs are likely to end. */
#pragma once
#include "queue/queue.h"

/* Lets the estimates take in how long the running jobs have run by now. */
void estimate_observe(struct queue *queue, int64_t now_ms);

/* Its whole run, which is never longer than its time limit. */
struct runtime_estimate estimate_run(const struct queue_entry *entry);

/* Of an entry that started at `started_ms`, or will then. A job that has outrun its estimate is
 * expected to run as long again. With no estimate it is its deadline, which may be
 * NEVER_MS. */
int64_t estimate_end_ms(const struct queue_entry *entry, int64_t started_ms, int64_t now_ms);
