/* span.h - one start of a job, on one host or several: a part on each.
 *
 * With several, each host takes its cards and sets its modes, and only when all are ready is any
 * told to go. The first part to end badly decides the job's end, and the rest are stopped. So does
 * the first host's end, however it goes, for a job that another front door leads from there. The
 * grant lasts until every part has ended.
 *
 * A run's `span` is stored with it:
 *   parts       by host, in order of rank: {"ready", "ended"}
 *   going       they have been told to go; "rendezvous" is where
 *   signals     the last few that it was sent, each as [its place among them all, its number]
 *   no_wait     if a host gives it back, it is cancelled
 *   cancelled   why, if someone has cancelled it
 *   end, decided, began, ended_ms   as outcome.c keeps them */
#pragma once
#include "cluster/head.h"
#include "daemon/host/run.h"

/* For the ground. */
bool span_start(struct queue_entry *ticket, const struct grant *grant, void *context);
MUST_USE int span_resume(struct daemon *d, struct run *run, const json_t *json, struct error *err);
void span_cancel(struct daemon *d, struct run *run, const char *reason);
bool span_signal(struct daemon *d, struct run *run, int signal);

/* Of the jobs that this step has started. */
void spans_send_orders(struct head *head);

void span_take_report(struct head *head, const char *host, json_t *report);

/* Takes all that a host knows of its parts, and tells it again what it has missed. */
void spans_reconcile(struct head *head, const char *host, const json_t *reports);

/* A job that waits for a silent host to be ready has begun nowhere, and goes back to the queue. */
void spans_abandon_stalled(struct head *head);

/* How many parts on the host have not ended. */
size_t spans_count_on(const struct head *head, const char *host);

/* Takes those as lost. */
void spans_lose_host(struct head *head, const char *host, const char *reason);
