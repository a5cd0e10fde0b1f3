/* trace.h - a cluster and its pods, in the columns of Alibaba's GPU-sharing trace. */
#pragma once
#include "base/map.h"
#include "request/request.h"

struct trace_node {
    char *name;
    int64_t cpu_milli, ram_mib;
    int gpus;
    int model;              /* its number in the trace, or 0 if it has none */
    int64_t gpu_memory_mib; /* may be UNKNOWN */
    int nvlink_group;       /* how many adjacent cards are linked; may be UNKNOWN */
};

/* The request that a set of identical pods share. */
struct trace_shape {
    struct request *request;
    int64_t demand_milli; /* in thousandths of a GPU */
    size_t pod_count;
};

struct trace_pod {
    char *name;
    const struct trace_shape *shape;
};

/* Zero is the empty trace. */
struct trace {
    struct trace_node *nodes;
    struct trace_pod *pods;
    struct trace_shape **shapes;
    size_t node_count, pod_count, shape_count;
    int64_t gpu_count, demand_milli;
    struct map models; /* from a name in lower case to its number */
    int node_models;   /* models up to this number belong to a node */
    bool sized;        /* some node gives its cards' memory */
    char *warning;     /* about the first pod whose models no node has, or NULL */
};

/* Errors name the file, the line and the cause. The path "-" is standard input. */
MUST_USE int trace_read(struct trace *trace, const char *nodes_path, const char *pods_path,
                        struct error *err);
void trace_clear(struct trace *trace);
#define AUTO_TRACE AUTO(trace_clear)

/* A key that two shapes share only if their requests are equal. The caller frees it. */
char *trace_shape_key(const struct trace_shape *shape, bool with_ram);

/* Makes the placement engine's node, which the caller frees. Its name is `number` and each card's
 * UUID is its index, both in decimal, so a grant can be decoded without a table. */
struct node *trace_node_make(const struct trace_node *from, size_t number);
