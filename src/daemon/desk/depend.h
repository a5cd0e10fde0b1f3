/* depend.h - jobs that wait for other jobs. `after` is a JSON list of [kind, id] pairs. */
#pragma once
#include "daemon/desk/jobs.h"

#define DEPENDENCIES_MAX 10000

/* Refuses a list that names an unknown job. Sets *pending if one of them has yet to end. */
MUST_USE int depend_check(struct daemon *d, const json_t *after, bool *pending, struct error *err);

/* Holds the submission back until depend_settle finds each dependency met. */
void depend_watch(struct daemon *d, struct submission *submission, const json_t *after);

/* Has depend_settle look at those that wait for this job, or for its array, to start. */
void depend_note_start(struct daemon *d, const struct job *job);

/* Lets go the submissions whose dependencies have been met, and cancels those whose never can be.
 */
void depend_settle(struct daemon *d);

/* Adds "waiting for job 12 to succeed". */
void depend_explain(const struct submission *submission, struct text *reason);

void depend_free(struct daemon *d);
