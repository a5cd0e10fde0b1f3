/* rollback.h - notices a database that has gone back in time, as after a restore or a failover to a
 * replica that lagged, and keeps that from starting a job twice or reusing an id.
 *
 * Every message to a host carries the stamp of its transaction. At a takeover the database has the
 * stamps up to some time, and new ones begin at a later. Between the two lies a gap. A host that
 * has seen a stamp in a gap has seen transactions that are lost. It is asked for the jobs that it
 * has run since, and those are taken up again.
 *
 * Unless the database is plainly the one that the last controller had, nothing is answered or
 * started until the hosts have said what they have seen. If one does not, and a loss is likely, the
 * waiting jobs are held until it does. */
#pragma once
#include "cluster/controller/controller.h"
#include "postgres/schema.h"

/* Call once the hosts have been recovered. */
MUST_USE int rollback_open(struct controller *c, enum continuity continuity, struct error *err);
void rollback_free(struct rollback *rollback);

/* The stamp for a message of this step. If the step `matters`, it is a new one. */
struct cluster_stamp rollback_stamp(struct controller *c, bool matters);

/* Syncs the store, which ends the step. */
MUST_USE int rollback_commit(struct controller *c, struct error *err);

/* How well a host knows what it has been sent. */
enum recall {
    RECALL_WHOLE, /* a job that its hello lacks has never begun there */
    RECALL_AHEAD, /* likewise, but it may have been given back and run elsewhere in the lost time */
    RECALL_PARTIAL,   /* it may have forgotten some */
    RECALL_ASKED_FOR, /* it will say hello again, with its history */
};

/* Call before the hello is taken. */
enum recall rollback_take_hello(struct controller *c, const struct cluster_msg *hello);

bool rollback_awaits_history(const struct controller *c, const char *host);

/* Whether the host may have done more than the database knows, and has yet to say. */
bool rollback_doubts_host(const struct controller *c, const char *host);

/* The host is out of the cluster, and will never say what it has seen. */
void rollback_forget_host(struct controller *c, const char *host);

/* Whether the launch is among the transactions that the database has lost. Sets *job_is_stored to
 * whether the job itself is older than those, so that its id still means that job. */
bool rollback_has_lost(const struct controller *c, const struct launch_receipt *receipt,
                       bool *job_is_stored);

/* Whether the hosts are still being heard. */
bool rollback_is_checking(const struct controller *c);

/* Acts on what the hosts have said. Call it before anything is answered or started. */
MUST_USE int rollback_step(struct controller *c, struct error *err);
