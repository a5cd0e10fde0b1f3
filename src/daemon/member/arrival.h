/* arrival.h - taking on a part, or giving it back. Only part.c and the files that it calls use
 * this.
 */
#pragma once
#include "daemon/member/part.h"

/* Checks an order against the cards as they are now, and grants it. It may take over the letter. */
void part_arrive(struct daemon *d, struct message *order);

/* These are in part.c. The first takes over `report`. */
void part_remember(struct daemon *d, json_t *report);
void part_tell(struct daemon *d, json_t *report);

/* A job, in no queue, from what does not change in a report. */
struct job *part_job_new(struct daemon *d, json_t *report, struct error *err);
