/* notify.h - has a submission's --notify command run once its last job has ended.
 *
 * A note in the store says that one is owed. The note goes before the command is started, so the
 * command never runs twice for one end. */
#pragma once

#include "manager/manager.h"

MUST_USE int notify_recover(struct manager *m, struct error *err);
/* Call before storing whatever makes a submission with this spec live. */
MUST_USE int notify_expect(struct manager *m, int64_t number, const struct job_spec *spec,
                           struct error *err);
job_listener notify_on_event;
/* Gives the executor those that are due. */
void notify_hand_over(struct manager *m);
