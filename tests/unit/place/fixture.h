/* fixture.h - machines and requests in few words, and a pool that keeps what is charged to it. */
#pragma once
#include "place/explain.h"
#include "place/place.h"

#define A5000 "NVIDIA RTX A5000", 24564
#define A100 "NVIDIA A100-SXM4-40GB", 40536
#define A10 "NVIDIA A10", 23028
#define H100 "NVIDIA H100 80GB HBM3", 81559
#define GIB(count) ((struct size){(count)*INT64_C(1024), true})
#define MIB(count) ((struct size){(count), false})

/* One group of tasks, and the job's settings. Zero is one task with one whole card. */
struct wish {
    int gpus, tasks, cpus;
    bool no_gpu;
    enum arrangement arrangement;
    const char *host;
    int64_t ram_mib;
    struct size vram, share;
    int percent, compute_percent;
    const char *models, *pins, *mig, *vendor, *where, *prefer, *mask;
    int weight;
    bool same_model, nvlink, ignore_outsiders;
    enum compute_mode mode;
    int max_tenants;
    enum policy policy;
};

struct request *wish_request(struct wish wish);
void wish_add_group(struct request *request, struct wish wish);

/* Nodes may be changed until the pool is first used. */
struct rig {
    struct node **nodes;
    size_t node_count;
    struct pool *pool;
    struct workload *workload;
    struct grant grant; /* the last that was made */
    struct strings holders;
    struct text answer;
};

void rig_clear(struct rig *rig);
#define AUTO_RIG AUTO(rig_clear)

/* Adds a host, named a, b and so on, with 32 CPUs, 256 GiB and no cards. */
struct node *rig_node(struct rig *rig);

/* Adds cards to the last host, which it makes if there is none, and gives the first of them. Card 2
 * of host a has the UUID GPU-a002-0. */
struct gpu *rig_cards(struct rig *rig, int count, const char *name, int64_t memory_mib);

/* Turns MIG on. Slice 1 of GPU-a000-0 has the UUID MIG-a000-1. */
void rig_slice(struct gpu *gpu, const char *profile, int64_t memory_mib, int gpu_instance);

/* Call once the last host has all its cards. */
void rig_nvlink(struct rig *rig, size_t a, size_t b);

struct pool *rig_pool(struct rig *rig);

/* Places and charges a job, named "job 1", "job 2" and so on. Gives its tasks, as "a0,1 b2.1" for
 * cards 0 and 1 of host a and slice 1 of card 2 of b; or "wait: REASON"; or "never: REASON". The
 * text lasts until the next call. */
const char *rig_submit(struct rig *rig, const struct request *request);
const char *rig_run(struct rig *rig, struct wish wish);
#define RUN(rig, ...) rig_run(&(rig), (struct wish){__VA_ARGS__})

/* assert_contains evaluates its text twice. */
#define assert_says(answer, part)      \
    do {                               \
        const char *said = (answer);   \
        assert_contains(said, (part)); \
    } while (0)
