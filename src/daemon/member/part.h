/* part.h - this host's part of one of the cluster's jobs. It runs as any job does, but the head has
 * chosen its cards, and what is stored of it is a report.
 *
 * An order has the job's "id", "token", "job_name", "request", "terms", "line" and "script"; its
 * "grant" here; its owner as "who" (account.h); its "hosts", our "rank" among them, and for a
 * manifest all its "tasks". The environment is attached.
 *
 * A report has "token", "state", "reason", "started_ms", "ended_ms", "exit_code", "signal" and
 * "run", as a job's row would. The state `queued` gives the job back; then "began" says whether it
 * had, and "refused" that it never can here. "ready" says that its modes are set, and the first
 * host adds a "rendezvous". The rest is for the next daemon.
 *
 * A report is kept until the head has stored the part's end, so no order is obeyed twice. */
#pragma once
#include "daemon/host/run.h"

struct part {
    json_t *report;       /* all that does not change */
    struct message order; /* empty if an earlier daemon took it */
    json_t *signals;      /* as the head last sent them, until all are delivered; or NULL */
    bool go, ready;
    char obstacle[256]; /* what kept it from starting, or "" */
};

void part_free(struct part *part);

/* The job's name, for the caller to free. */
char *part_name(const struct part *part);

/* Whether its job has a part on that host too. */
bool part_spans(const struct part *part, const char *host);

/* Takes up the stored reports, and the parts that had not ended. */
MUST_USE int parts_recover(struct daemon *d, struct error *err);

/* Acts on an order, go, stop, signal or forget. */
void part_take_letter(struct daemon *d, struct message *letter);
void parts_forget_all(struct daemon *d);

/* Of those that came before their job had a process. */
void parts_deliver_signals(struct daemon *d);

/* Stores a report, and posts it. */
MUST_USE int part_store(struct daemon *d, const struct run *run,
                        const struct progress_row *progress, struct error *err);

/* Call once its modes are set. Says so to the head, and is false until every host has. */
bool part_may_start(struct daemon *d, struct run *run);

/* Adds to the supervisor's order what a job's own row would give, and what it is told of its hosts.
 */
MUST_USE int part_fill_order(struct daemon *d, const struct job *job, struct message *order,
                             struct error *err);

/* Call before the job is retired. */
void part_ended(const struct job *job);
