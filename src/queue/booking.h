/* booking.h - choosing the cards of a new reservation, or saying what is in the way. */
#pragma once
#include "base/text.h"
#include "queue/sched_pass.h"

/* Each takes a pass that was a dry run, and a reservation that has only its span. It fills the
 * rest, or returns false and adds why not to `obstacle`.
 *
 * A running job whose time limit ends too late is an obstacle. One with no limit is not, but its
 * cards are taken only if no others will do: ask booking_jobs_in_way afterwards. */

/* If it `yields`, it leaves alone what is kept back for the top job. */
bool booking_choose_cards(struct reservation *reservation, const struct sched_pass *pass,
                          const struct request *request, bool yields, struct text *obstacle);
bool booking_take_hosts(struct reservation *reservation, const struct sched_pass *pass,
                        const struct strings *hosts, struct text *obstacle);

/* Adds the ids of the running jobs that could still have its cards or hosts when it begins. */
void booking_jobs_in_way(const struct reservation *reservation, const struct queue *queue,
                         struct strings *ids);
