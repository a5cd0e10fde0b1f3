/* resources.h - a job's -l resources in one form, whichever PBS dialect they were written in. */
#pragma once
#include "pbs/options.h"
#include "request/request.h"

enum pbs_mode { PBS_MODE_NONE, PBS_MODE_SHARED, PBS_MODE_PROCESS, PBS_MODE_THREAD };

/* `count` identical tasks: one spec of nodes=, or one chunk of select=. The other fields are per
 * task, and UNKNOWN until an option sets them. */
struct pbs_chunk {
    int64_t count, cpus, gpus, ram_mib;
    int64_t slots;             /* lines of the node file */
    int64_t threads;           /* for OpenMP */
    struct strings properties; /* the host needs all; each may list alternatives, split by '|' */
    bool named;                /* the first property stood in place of a count */
};

/* Zero is empty. */
struct pbs_resources {
    struct pbs_chunk *chunks;
    size_t chunk_count;
    int line;            /* of the option that gave the chunks */
    size_t common_count; /* how many of each chunk's last properties came from outside its spec */
    int common_line;
    enum arrangement arrangement;
    int64_t hosts; /* UNKNOWN where placement is free */
    bool whole_hosts;
    enum pbs_mode mode;
    int64_t walltime_s; /* 0 for none */
};

struct pbs_totals {
    int64_t tasks, cpus, gpus, slots, ram_mib;
};

/* Reads every "l." option. On success each chunk's cpus, gpus, ram_mib and slots are known. */
MUST_USE int pbs_resources_read(struct pbs_resources *resources, const struct pbs_options *options,
                                struct pbs_diagnostics *diags);
void pbs_resources_clear(struct pbs_resources *resources);
#define AUTO_RESOURCES AUTO(pbs_resources_clear)

struct pbs_totals pbs_resources_totals(const struct pbs_resources *resources);

static inline int pbs_property_line(const struct pbs_resources *resources,
                                    const struct pbs_chunk *chunk, size_t place)
{
    return place + resources->common_count < chunk->properties.count ? resources->line
                                                                     : resources->common_line;
}

/* One group for each chunk, in order. Properties are left to pbs_hosts_match. */
struct request *pbs_resources_request(const struct pbs_resources *resources,
                                      int shared_jobs_per_gpu);

/* The rest is in spec.c. */

/* PBS_MODE_NONE if `word` names no mode that a job can have. */
enum pbs_mode pbs_mode_from_word(const char *word);

/* NULL for PBS_MODE_NONE. */
const char *pbs_mode_name(enum pbs_mode mode);

/* The state of parsing one -l resource. */
struct pbs_resource_parser {
    struct pbs_resources *resources;
    const struct pbs_option *option;
    struct pbs_diagnostics *diags;
};

/* Refuses the resource, for the reason in `err`. */
int pbs_resource_fail(const struct pbs_resource_parser *parser, const struct error *err);

/* Adds a chunk of `count` tasks, with its other fields unknown. */
struct pbs_chunk *pbs_chunk_add(struct pbs_resources *resources, int64_t count);

/* Adds a chunk for each spec of nodes= or select=. */
MUST_USE int pbs_specs_read(const struct pbs_resource_parser *parser);

/* Reads COUNT[:MODE][:PROPERTY], as gpus= has it outside a spec. */
MUST_USE int pbs_gpus_read(const struct pbs_resource_parser *parser, const char *text,
                           int64_t *gpus, struct strings *properties);

/* Sets the job's compute mode to the one that `word` names. */
MUST_USE int pbs_mode_read(const struct pbs_resource_parser *parser, const char *word);
