/* outlook.h - what a waiting job can expect, in words. Each call takes a pass that was a dry run.
 */
#pragma once
#include "base/text.h"
#include "queue/sched_pass.h"

/* The entry need not be in the queue: it is judged as if it were. */

/* The pool as the entry may use it, given any reservation for a job ahead. */
struct pool *outlook_room(const struct sched_pass *pass, const struct queue_entry *entry);

/* Adds one line on what it waits for. Returns false, adding nothing, if it could start now. */
bool outlook_reason(const struct sched_pass *pass, const struct queue_entry *entry,
                    struct text *reason);

/* When it starts if every job runs to its limit and none overtakes it, or NEVER_MS. `ahead` is set
 * to the number of jobs before it. */
int64_t outlook_start_ms(const struct sched_pass *pass, const struct queue_entry *entry,
                         size_t *ahead);
/* Whether it would fit if preemptible jobs were stopped for it. */
bool outlook_preempts(const struct sched_pass *pass, const struct queue_entry *entry);
