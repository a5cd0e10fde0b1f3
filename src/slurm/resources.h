/* resources.h - what a job's options ask of nodes, tasks, cards, CPUs and RAM. Pure. */
#pragma once
#include "batch/options.h"
#include "batch/resources.h"

/* Fills the demand, and makes the chunks of its least number of nodes. */
MUST_USE int slurm_resources_read(struct batch_resources *resources,
                                  const struct batch_options *options,
                                  struct batch_diagnostics *diags);

/* Reads N or LEAST-MOST. */
MUST_USE int slurm_node_range_parse(const char *text, int64_t *least, int64_t *most,
                                    struct error *err);

/* Adds the hosts of an option, if it is given. */
MUST_USE int slurm_option_hosts(const struct batch_options *options, const char *name,
                                struct strings *hosts, struct batch_diagnostics *diags);

/* The totals, with UNKNOWN for those that depend on the site's nodes. */
struct batch_totals slurm_resources_sure_totals(const struct batch_resources *resources);
