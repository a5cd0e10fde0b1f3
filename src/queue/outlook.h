/* outlook.h - what a waiting job can expect, in words. Each call takes a pass that was a dry run.
 */
#pragma once
#include "base/text.h"
#include "queue/sched_pass.h"

/* The entry need not be in the queue: it is judged as if it were. */

bool outlook_is_behind_top_job(const struct sched_pass *pass, const struct queue_entry *entry);

/* The pool as the entry may use it, given the reservations and a top job ahead of it. It is good
 * until the next call for another entry. */
struct pool *outlook_room(const struct sched_pass *pass, const struct queue_entry *entry);

/* As outlook_reason, but only of the limits on cards. */
bool outlook_limit(const struct sched_pass *pass, const struct queue_entry *entry,
                   struct text *reason);

/* Adds one line on what it waits for. Returns false, adding nothing, if it could start now. */
bool outlook_reason(const struct sched_pass *pass, const struct queue_entry *entry,
                    struct text *reason);

/* The reservation that keeps it off free cards on which it could start now, or NULL. */
const struct reservation *outlook_reservation_in_way(const struct sched_pass *pass,
                                                     const struct queue_entry *entry);

/* Whether it would fit if preemptible jobs were stopped for it. */
bool outlook_preempts(const struct sched_pass *pass, const struct queue_entry *entry);
