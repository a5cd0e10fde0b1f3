/* plan.h - what qsub's options ask for. Pure. */
#pragma once
#include "batch/plan.h"
#include "pbs/resources.h"

/* The plan is valid only if `diags` then has no error. */
void pbs_plan_make(struct batch_plan *plan, const struct batch_options *options,
                   const struct batch_context *context, struct batch_diagnostics *diags);

/* In queues.c: sets the plan's queue, options and resources. */
void pbs_plan_resources(struct batch_plan *plan, const struct batch_options *options,
                        const struct batch_context *context, struct batch_diagnostics *diags);
