/* attempts.h - carries the manager's attempts to their hosts, and the hosts' statuses back. */
#pragma once
#include "cluster/controller/controller.h"
#include "cluster/controller/rollback.h"

/* Launches the attempts that this step has started. Call after the step's replies, so that a
 * client hears of its job before its host does. */
void attempts_send_launches(struct controller *c);

/* Each tells the hosts on which the attempt has not ended. A host that has yet to say hello is told
 * when it does. */
void attempts_send_start(struct controller *c, const struct attempt *attempt);
void attempts_send_stop(struct controller *c, const struct attempt *attempt);
void attempts_send_signals(struct controller *c, const struct attempt *attempt);
void attempts_send_idle_warning(struct controller *c, const struct attempt *attempt,
                                int64_t left_s);

void attempts_take_status(struct controller *c, const char *host, const struct node_status *status);

/* Takes all that a host knows of its jobs, and tells it again what it has missed. What
 * becomes of a job that it lacks depends on its `recall`. */
void attempts_reconcile(struct controller *c, const char *host, const struct node_status *statuses,
                        size_t count, enum recall recall);

/* Acknowledges the ends that have been stored. It is left for the tick, so that a busy queue sends
 * one message for many jobs. */
void attempts_send_acks(struct controller *c);

/* A job that waits for an unreachable host to be ready has begun nowhere, and is queued again. */
void attempts_give_back_stalled(struct controller *c);

/* Ends an attempt that the database has, and that is known to have been followed by another. This
 * may free the job. */
void attempts_supersede(struct controller *c, struct job *job);

/* How many attempts have not ended on the host. */
size_t attempts_count_on(const struct controller *c, const char *host);

/* Takes those as lost. */
void attempts_lose_host(struct controller *c, const char *host, const char *reason);

void attempts_clear(struct controller *c);

/* Returns false if some host of the job will hear only later. */
bool attempts_send_time_limit(struct controller *c, const struct job *job);
/* The name of a host of the attempt whose release does not know of steering, or NULL. */
const char *attempts_find_old_host(const struct controller *c, const struct attempt *attempt);
