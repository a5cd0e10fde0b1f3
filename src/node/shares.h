/* shares.h - holds each job to its share, at the level that the host had when it was granted. */
#pragma once
#include "node/node_job.h"

/* Tells the caller how a share that it asks for will be enforced. Fails if it cannot be. */
MUST_USE int shares_admit(const struct local_node *n, struct rpc *rpc,
                          const struct request *request, struct error *err);

/* The level for a grant that is made now. It is below the host's where that cannot be had. */
enum share_level shares_level(const struct local_node *n, const struct grant *grant);

/* Adds the variables for the level, the cap, and the compute share for MPS. */
MUST_USE int shares_add_variables(const struct local_node *n, const struct node_job *job,
                                  struct strings *changes, struct error *err);

/* Call after each sample of a job. Stops the job if it has been over its share for too long. */
void shares_judge(struct local_node *n, struct node_job *job);

/* Removes the cap's accounts of a job that has ended. */
void shares_note_end(const struct local_node *n, const struct node_job *job);
