/* grant.h - the answer to a request: which hosts and cards, and how much of each. */
#pragma once
#include "inventory/node.h"

struct grant_task {
    char host[HOST_NAME_SIZE];
    int group; /* an index into the request's groups */
    int64_t cpu_milli, ram_mib;
};

struct grant_gpu {
    int task;                      /* an index into `tasks` */
    char uuid[GPU_UUID_SIZE];      /* of the card or MIG slice */
    char card_uuid[GPU_UUID_SIZE]; /* of the card, which for a slice is its parent */
    bool whole;
    /* For a share. `share_mib` is UNKNOWN if the card's size is; `memory_milli` is always set. */
    int64_t share_mib;
    int memory_milli, compute_milli;
};

/* Zero is the empty grant. */
struct grant {
    struct grant_task *tasks;
    size_t task_count;
    struct grant_gpu *gpus;
    size_t gpu_count;
    int max_tenants; /* as in the request */
};

void grant_copy(struct grant *copy, const struct grant *grant);
void grant_clear(struct grant *grant);
#define AUTO_GRANT AUTO(grant_clear)

/* Adds the grant's hosts, each once, in the order of their first tasks. */
void grant_hosts(const struct grant *grant, struct strings *hosts);

/* The grant's entry for the card or slice with this UUID, or for a slice of that card; or NULL. */
const struct grant_gpu *grant_find(const struct grant *grant, const char *uuid);

bool grant_has_host(const struct grant *grant, const char *host);
bool grant_has_share(const struct grant *grant);

/* Fills the empty `here` with the tasks and cards that `grant` has on one host. */
void grant_on_host(const struct grant *grant, const char *host, struct grant *here);

/* By how much `memory_mib` is over the share: 0 if it is not, UNKNOWN if nothing can be said. */
int64_t share_overrun_mib(const struct grant_gpu *card, int64_t memory_mib);
