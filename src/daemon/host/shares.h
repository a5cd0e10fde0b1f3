/* shares.h - holds each job to its share, at the level that the host had when it was granted. */
#pragma once
#include "daemon/host/run.h"

/* Tells the caller how a share that it asks for will be enforced. Fails if it cannot be. */
MUST_USE int shares_admit(struct call *call, const struct request *request, struct error *err);

/* The level for a grant that is made now. It is below the host's where that cannot be had. */
enum share_level shares_level(const struct daemon *d, const struct grant *grant);

/* Adds to an order's "variables" the level, the cap, and the compute share for MPS. */
MUST_USE int shares_add_variables(const struct daemon *d, const struct job *job, json_t *order,
                                  struct error *err);

/* By how much `memory_mib` is over the share: 0 if it is not, UNKNOWN if nothing can be said. */
int64_t share_overrun_mib(const struct grant_gpu *part, int64_t memory_mib);

/* Call after each sample of a run. Ends it if it has been over its share for too long. */
void shares_judge(struct daemon *d, struct run *run);

/* Removes the cap's accounts of a run that has ended. Call while it still has its grant. */
void shares_note_end(const struct daemon *d, const struct run *run);

/* Adds the level and the overruns to a job's report, which has its "gpus", from its stored run. */
void shares_report(const json_t *run, const struct grant *grant, const struct footprint *footprint,
                   json_t *report);
