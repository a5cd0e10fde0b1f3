/* resources.h - the cards, CPUs and RAM that a batch job asks for, whichever dialect it is in. */
#pragma once
#include "request/request.h"

enum batch_mode { BATCH_MODE_NONE, BATCH_MODE_SHARED, BATCH_MODE_PROCESS, BATCH_MODE_THREAD };

/* `count` identical parts of a job, each on one host: a spec of nodes=, a chunk of select=, or some
 * of a Slurm job's nodes. The numbers are for each part, and UNKNOWN until an option sets them. */
struct batch_chunk {
    int64_t count, cpus, gpus, ram_mib;
    int64_t slots;             /* lines of the node file, or Slurm's tasks */
    int64_t threads;           /* for OpenMP */
    struct strings properties; /* the host needs all; each may list alternatives, split by '|' */
    bool named;                /* the first property stood in place of a count */
    struct strings hosts;      /* if not empty, the only ones that it may have */
    struct size vram;          /* the least of each card, or 0 */
    struct label capability;   /* the least compute capability, such as "8.0"; or "" */
};

/* What a job asks of hosts whose number is left to us. A number that was not given is 0. */
struct batch_demand {
    int64_t least_hosts, most_hosts;
    int64_t tasks;          /* in all */
    int64_t tasks_per_host; /* the most if there is a total, and otherwise the number */
    int64_t gpus, gpus_per_host, gpus_per_task;
    int64_t cpus_per_task, cpus_per_gpu, least_cpus_per_host;
    bool tasks_share_cpus; /* a host needs the CPUs of only one task */
    int64_t ram_mib, ram_per_host_mib, ram_per_cpu_mib, ram_per_gpu_mib;
};

/* Zero is empty. */
struct batch_resources {
    struct batch_chunk *chunks;
    size_t chunk_count;
    int line;            /* of the option that gave the chunks */
    size_t common_count; /* how many of each chunk's last properties came from outside its spec */
    int common_line;
    enum arrangement arrangement;
    int64_t hosts; /* UNKNOWN where placement is free */
    struct batch_whole {
        bool cpus, gpus, ram;
    } whole; /* what it takes all of, on each of its hosts */
    enum batch_mode mode;
    int64_t walltime_s;         /* 0 for none */
    bool declines_gpus;         /* it says that it wants none */
    struct batch_demand demand; /* unless `least_hosts` is 0, spread.h makes the chunks from it */
    struct strings required, excluded; /* hosts' names; the first only with a demand */
};

struct batch_totals {
    int64_t tasks, cpus, gpus, slots, ram_mib;
};

/* Adds a chunk of `count` parts, with its other fields unknown. */
struct batch_chunk *batch_chunk_add(struct batch_resources *resources, int64_t count);
void batch_chunk_clear(struct batch_chunk *chunk);

void batch_resources_clear(struct batch_resources *resources);
#define AUTO_RESOURCES AUTO(batch_resources_clear)

struct batch_totals batch_resources_totals(const struct batch_resources *resources);

static inline int batch_property_line(const struct batch_resources *resources,
                                      const struct batch_chunk *chunk, size_t place)
{
    return place + resources->common_count < chunk->properties.count ? resources->line
                                                                     : resources->common_line;
}

/* Whether an earlier chunk names the same host. */
bool batch_chunk_repeats_host(const struct batch_resources *resources,
                              const struct batch_chunk *chunk);

/* One group for each chunk, in order. Properties and hosts are left to batch_hosts_match. */
struct request *batch_resources_request(const struct batch_resources *resources,
                                        int shared_jobs_per_gpu);
