/* scenario.h - the nodes and the sequence of pods, which are the same for every policy. */
#pragma once
#include "replay/trace.h"

#define SCENARIO_MAX_NODES 200000
#define SCENARIO_MAX_GPUS 1000000
#define SCENARIO_MAX_ARRIVALS 20000000

/* With departures: the mean lifetimes spent filling the cluster, then measuring it. */
#define WARM_UP_LIFETIMES 4
#define STEADY_LIFETIMES 8

enum protocol {
    PROTOCOL_FILL,       /* the FGD paper's: shuffle, then draw or drop pods to reach the load */
    PROTOCOL_IN_ORDER,   /* nodes and pods as listed */
    PROTOCOL_DEPARTURES, /* pods drawn at random arrive at random, and stay for a random time */
};

struct scenario_settings {
    enum protocol protocol;
    int64_t seed, load_percent, scale;
};

struct scenario_node {
    struct node *node;
    const struct trace_node *origin;
    int copy; /* which copy of the cluster, from 1 */
};

struct event {
    uint32_t arrival; /* an index into `arrivals` */
    bool leaves;
};

/* Zero is the empty scenario. It borrows its trace. */
struct scenario {
    const struct trace *trace;
    struct scenario_settings settings;
    struct scenario_node *nodes; /* in the order that breaks ties */
    const struct trace_pod **arrivals;
    struct event *events;
    size_t node_count, arrival_count, event_count;
    size_t first_steady; /* the first arrival after the warm-up */
    int64_t capacity_milli, demand_milli;
};

MUST_USE int scenario_make(struct scenario *scenario, const struct trace *trace,
                           const struct scenario_settings *settings, struct error *err);
void scenario_clear(struct scenario *scenario);
#define AUTO_SCENARIO AUTO(scenario_clear)
