/* refusals.h - hosts on which a job could not begin.
 *
 * A refusal becomes part of the job's request, so that no like member of its array is sent to
 * that host, and `why` says so. Where the host may be at fault, it is tried again later. */
#pragma once
#include "manager/jobs.h"
#include "place/pool.h"

/* Whether a job whose command could not be executed on `host` should wait for another try, and not
 * fail. */
bool refusal_is_worth_waiting_out(const struct job *job, const char *host,
                                  const struct node_status *status);

MUST_USE int refusal_add(const struct job *job, const char *host, const struct node_status *status,
                         struct error *err);

/* For a submission that was stored with refusals, whose causes may have passed since. */
void refusals_recover(struct submission *submission);

/* Fails the job, and those that wait with the same description, if the refusals leave them no host.
 * This may free them. */
MUST_USE int refusals_fail_if_hopeless(const struct job *job, struct error *err);

void refusals_tick(struct manager *m);

/* Adds why a submission waits for a host to be tried again. False if it has other hosts to wait
 * for. */
bool refusals_explain(const struct job *job, const struct pool *pool, struct text *reason);
