#include "replay/scenario.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "replay/rng.h"

/* 0 to `count` - 1, shuffled unless `rng` is NULL. The caller frees the result. */
static size_t *make_order(size_t count, struct rng *rng)
{
    size_t *order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        size_t other = rng ? rng_below(rng, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static void add_nodes(struct scenario *scenario, struct rng *rng)
{
    const struct trace *trace = scenario->trace;
    size_t count = scenario->node_count = trace->node_count * (size_t)scenario->settings.scale;
    AUTO_FREE size_t *order = make_order(count, rng);
    scenario->nodes = xcalloc(count, sizeof *scenario->nodes);
    for (size_t i = 0; i < count; i++) {
        const struct trace_node *origin = &trace->nodes[order[i] % trace->node_count];
        scenario->nodes[i] = (struct scenario_node){trace_node_make(origin, i), origin,
                                                    (int)(order[i] / trace->node_count) + 1};
    }
}

static void add_arrival(struct scenario *scenario, const struct trace_pod *pod)
{
    ARRAY_PUSH(scenario->events, scenario->event_count)->arrival =
        (uint32_t)scenario->arrival_count;
    *ARRAY_PUSH(scenario->arrivals, scenario->arrival_count) = pod;
    scenario->demand_milli += pod->shape->demand_milli;
}

static const struct trace_pod *draw(const struct trace *trace, struct rng *rng)
{
    return &trace->pods[rng_below(rng, trace->pod_count)];
}

/* The list is shuffled, so stopping early drops pods at random. */
static void add_until_loaded(struct scenario *scenario, int64_t target_milli, struct rng *rng)
{
    const struct trace *trace = scenario->trace;
    AUTO_FREE size_t *order = make_order(trace->pod_count, rng);
    for (size_t i = 0;; i++) {
        const struct trace_pod *pod =
            i < trace->pod_count ? &trace->pods[order[i]] : draw(trace, rng);
        if (scenario->demand_milli + pod->shape->demand_milli > target_milli)
            return;
        add_arrival(scenario, pod);
    }
}

struct moment {
    double time; /* in mean lifetimes */
    struct event event;
};

static int moment_compare(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->event.leaves - b->event.leaves;
}

/* By Little's law, the offered load is the demand that arrives in one mean lifetime. */
static void add_with_departures(struct scenario *scenario, double arrivals_per_lifetime,
                                struct rng *rng)
{
    const double end = WARM_UP_LIFETIMES + STEADY_LIFETIMES;
    AUTO_FREE struct moment *moments = NULL;
    size_t count = 0;
    double now = 0;
    while ((now += rng_exponential(rng, 1 / arrivals_per_lifetime)) < end) {
        uint32_t arrival = (uint32_t)scenario->arrival_count;
        double leaves_at = now + rng_exponential(rng, 1);
        add_arrival(scenario, draw(scenario->trace, rng));
        scenario->first_steady += now < WARM_UP_LIFETIMES;
        *ARRAY_PUSH(moments, count) = (struct moment){now, {arrival, false}};
        if (leaves_at < end)
            *ARRAY_PUSH(moments, count) = (struct moment){leaves_at, {arrival, true}};
    }
    if (!moments)
        return;
    qsort(moments, count, sizeof *moments, moment_compare);
    scenario->event_count = 0;
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(scenario->events, scenario->event_count) = moments[i].event;
}

static int add_drawn(struct scenario *scenario, struct rng *rng, struct error *err)
{
    const struct trace *trace = scenario->trace;
    if (trace->demand_milli == 0)
        return error_set(err, ERROR_INVALID,
                         "no pod asks for a GPU, so no load can be reached; try --in-order");
    bool departures = scenario->settings.protocol == PROTOCOL_DEPARTURES;
    int64_t target_milli = scenario->capacity_milli * scenario->settings.load_percent / 100;
    double pods = (double)target_milli / (double)trace->demand_milli * (double)trace->pod_count;
    double arrivals = pods * (departures ? WARM_UP_LIFETIMES + STEADY_LIFETIMES : 1);
    if (arrivals > SCENARIO_MAX_ARRIVALS)
        return error_set(err, ERROR_INVALID,
                         "that takes about %.0f pods, and the limit is %d; lower --scale or --load",
                         arrivals, SCENARIO_MAX_ARRIVALS);
    if (departures)
        add_with_departures(scenario, pods, rng);
    else
        add_until_loaded(scenario, target_milli, rng);
    return 0;
}

int scenario_make(struct scenario *scenario, const struct trace *trace,
                  const struct scenario_settings *settings, struct error *err)
{
    int64_t nodes = (int64_t)trace->node_count * settings->scale;
    int64_t gpus = trace->gpu_count * settings->scale;
    if (nodes > SCENARIO_MAX_NODES || gpus > SCENARIO_MAX_GPUS)
        return error_set(err, ERROR_INVALID,
                         "that is %" PRId64 " nodes and %" PRId64
                         " GPUs, and the limits are %d and %d",
                         nodes, gpus, SCENARIO_MAX_NODES, SCENARIO_MAX_GPUS);
    *scenario = (struct scenario){
        .trace = trace, .settings = *settings, .capacity_milli = gpus * WHOLE_MILLI};
    struct rng rng = {(uint64_t)settings->seed};
    bool in_order = settings->protocol == PROTOCOL_IN_ORDER;
    for (size_t i = 0; in_order && i < trace->pod_count; i++)
        add_arrival(scenario, &trace->pods[i]);
    if (!in_order && add_drawn(scenario, &rng, err) < 0)
        return -1;
    add_nodes(scenario, in_order ? NULL : &rng);
    return 0;
}

void scenario_clear(struct scenario *scenario)
{
    for (size_t i = 0; i < scenario->node_count; i++)
        node_free(scenario->nodes[i].node);
    free(scenario->nodes);
    free(scenario->arrivals);
    free(scenario->events);
    *scenario = (struct scenario){0};
}
