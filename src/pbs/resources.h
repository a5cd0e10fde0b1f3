/* resources.h - a job's -l resources in one form, whichever PBS dialect they were written in. */
#pragma once
#include "batch/resources.h"
#include "pbs/options.h"

/* Reads every "l." option. On success each chunk's cpus, gpus, ram_mib and slots are known. If
 * `clustered`, a job that gives only totals also gets a demand, by which hosts may divide it. */
MUST_USE int pbs_resources_read(struct batch_resources *resources,
                                const struct batch_options *options, bool clustered,
                                struct batch_diagnostics *diags);

/* The rest is in spec.c and site_resources.c. */

/* BATCH_MODE_NONE if `word` names no mode that a job can have. */
enum batch_mode pbs_mode_from_word(const char *word);

/* NULL for BATCH_MODE_NONE. */
const char *pbs_mode_name(enum batch_mode mode);

/* The state of parsing one -l resource. */
struct pbs_resource_parser {
    struct batch_resources *resources;
    const struct batch_option *option;
    struct batch_diagnostics *diags;
};

/* Refuses the resource, for the reason in `err`. */
int pbs_resource_fail(const struct pbs_resource_parser *parser, const struct error *err);

/* Adds a chunk for each spec of nodes= or select=. */
MUST_USE int pbs_specs_read(const struct pbs_resource_parser *parser);

/* Reads COUNT[:MODE][:PROPERTY], as gpus= has it outside a spec. */
MUST_USE int pbs_gpus_read(const struct pbs_resource_parser *parser, const char *text,
                           int64_t *gpus, struct strings *properties);

/* Sets the job's compute mode to the one that `word` names. */
MUST_USE int pbs_mode_read(const struct pbs_resource_parser *parser, const char *word);

#define PBS_OTHER_RESOURCE 1

/* Reads a card's memory, capability or model, `accelerator` or scratch space into `chunk`. Returns
 * PBS_OTHER_RESOURCE if `key` is none of those. */
MUST_USE int pbs_site_resource_read(const struct pbs_resource_parser *parser,
                                    struct batch_chunk *chunk, const char *key, const char *value,
                                    struct error *err);
