/* workload.h - what `auto` remembers of past requests, in a fixed amount of memory. */
#pragma once
#include "place/place.h"

#define WORKLOAD_MAX_PORTIONS 40
#define WORKLOAD_MAX_GANGS 12
#define WORKLOAD_MAX_NICHES 32
#define WORKLOAD_APPETITES 96

/* Requests for about the same fraction of a card. */
struct portion {
    double cards;      /* how many cards have been asked for this way */
    double lead;       /* the lead of requests for exactly this size over the rest */
    int64_t share_mib; /* either this */
    int memory_milli;  /* or this */
    int compute_milli;
    double cpu_milli, ram_mib; /* the mean for each card */
};

/* Tasks of about the same size that want several whole cards. */
struct gang {
    double cards;
    int gpus;
    int64_t cpu_milli, ram_mib;
};

/* Requests that only some kinds of card suit. */
struct niche {
    double demand;           /* in cards */
    struct card_needs needs; /* its sizes, models, MIG profile, vendor and constraints */
};

/* Tasks with cards that want about as many CPUs, or about as much RAM. */
struct appetite {
    double tasks;
    double amount, demand; /* sums: of thousandths of a CPU or of MiB, and of cards */
};

/* Counts decay, so that the model follows a workload that changes. */
struct workload {
    uint64_t seen;      /* requests */
    double seen_demand; /* in cards; only these two do not decay */
    double demand;      /* in cards */
    struct portion whole, shares[WORKLOAD_MAX_PORTIONS];
    struct gang gangs[WORKLOAD_MAX_GANGS];
    struct niche niches[WORKLOAD_MAX_NICHES];
    struct appetite cpu[WORKLOAD_APPETITES], ram[WORKLOAD_APPETITES]; /* smallest first */
    size_t share_count, gang_count, niche_count;
};
