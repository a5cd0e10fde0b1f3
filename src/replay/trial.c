#include "replay/trial.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "replay/baselines.h"

#define PROGRESS_EVERY_PODS 64

const char *const contender_names[] = {"auto", "binpack", "spread", "random", "bestfit", "fgd"};

/* A pod that is running, and may leave. */
struct running_pod {
    struct grant grant;
    char holder[12];
};

struct trial_state {
    struct trial *trial;
    const struct scenario *scenario;
    struct pool *pool;
    struct workload *mix;
    struct fgd *fgd;
    struct rng rng;
    struct running_pod **running; /* by arrival; NULL without departures */

    int64_t arrived_milli, allocated_milli;
    int64_t steady_arrived_milli, steady_refused_milli;
    double steady_allocated_milli; /* summed over arrivals */
    size_t *samples;               /* how many values each curve point sums */
};

static double thread_cpu_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static struct scorer scorer_of(struct trial_state *state, const struct request *request)
{
    switch (state->trial->contender) {
    case CONTENDER_RANDOM:
        return scorer_random(&state->rng);
    case CONTENDER_BESTFIT:
        return scorer_bestfit();
    case CONTENDER_FGD:
        return scorer_fgd(state->fgd);
    default:
        workload_observe(state->mix, request);
        return scorer_for(state->pool, state->mix, request);
    }
}

static void settle(struct trial_state *state, uint32_t arrival, struct grant *grant)
{
    struct placement *placement = &state->trial->placements[arrival];
    placement->node = &state->scenario->nodes[strtoul(grant->tasks->host, NULL, 10)];
    for (size_t i = 0; i < grant->gpu_count; i++)
        placement->cards |= UINT64_C(1) << strtoul(grant->gpus[i].uuid, NULL, 10);
    state->trial->placed++;
    if (!state->running) {
        pool_charge(state->pool, grant, "a pod");
        return;
    }
    struct running_pod *pod = state->running[arrival] = xcalloc(1, sizeof *pod);
    snprintf(pod->holder, sizeof pod->holder, "%u", arrival);
    pod->grant = *grant;
    *grant = (struct grant){0};
    pool_charge(state->pool, &pod->grant, pod->holder);
}

static double percent(const struct trial_state *state, double milli)
{
    return 100 * milli / (double)state->scenario->capacity_milli;
}

static size_t curve_point(const struct trial_state *state, int64_t arrived_milli)
{
    return (size_t)MIN(percent(state, (double)arrived_milli) + 0.5, TRIAL_MAX_CURVE_PERCENT + 1);
}

static void arrive(struct trial_state *state, uint32_t arrival)
{
    struct trial *trial = state->trial;
    const struct trace_shape *shape = state->scenario->arrivals[arrival]->shape;
    struct request request = *shape->request;
    if (trial->contender < CONTENDER_RANDOM)
        request.policy = (enum policy)trial->contender;
    struct scorer scorer = scorer_of(state, &request);
    AUTO_GRANT struct grant grant = {0};
    bool placed = place_with(state->pool, &scorer, trial->indexed, &request, &grant);
    if (placed)
        settle(state, arrival, &grant);

    /* Poisson arrivals see time averages, so sampling at arrivals gives the mean over time. */
    if (arrival >= state->scenario->first_steady) {
        state->steady_allocated_milli += (double)state->allocated_milli;
        state->steady_arrived_milli += shape->demand_milli;
        state->steady_refused_milli += placed ? 0 : shape->demand_milli;
    }
    state->arrived_milli += shape->demand_milli;
    state->allocated_milli += placed ? shape->demand_milli : 0;
    if (!placed && isnan(trial->first_refusal_percent))
        trial->first_refusal_percent = percent(state, (double)state->arrived_milli);
    size_t point = curve_point(state, state->arrived_milli);
    if (point < trial->curve_count) {
        trial->curve[point] += (double)state->allocated_milli;
        state->samples[point]++;
    }
}

static void leave(struct trial_state *state, size_t arrival)
{
    AUTO_FREE struct running_pod *pod = TAKE(state->running[arrival]);
    if (!pod)
        return;
    pool_release(state->pool, &pod->grant, pod->holder);
    grant_clear(&pod->grant);
    state->allocated_milli -= state->scenario->arrivals[arrival]->shape->demand_milli;
}

static void trial_begin(struct trial_state *state)
{
    const struct scenario *scenario = state->scenario;
    struct trial *trial = state->trial;
    state->pool = pool_new();
    state->mix = workload_new();
    state->rng.state = ~(uint64_t)scenario->settings.seed;
    for (size_t i = 0; i < scenario->node_count; i++)
        pool_add_node(state->pool, scenario->nodes[i].node);
    if (trial->contender == CONTENDER_FGD)
        state->fgd = fgd_new(scenario->trace, state->pool);
    if (scenario->settings.protocol == PROTOCOL_DEPARTURES)
        state->running = xcalloc(scenario->arrival_count, sizeof *state->running);
    trial->placements = xcalloc(scenario->arrival_count, sizeof *trial->placements);
    trial->first_refusal_percent = NAN;
    trial->curve_count =
        MIN(curve_point(state, scenario->demand_milli), TRIAL_MAX_CURVE_PERCENT) + 1;
    trial->curve = xcalloc(trial->curve_count, sizeof *trial->curve);
    state->samples = xcalloc(trial->curve_count, sizeof *state->samples);
}

static void trial_end(struct trial_state *state)
{
    const struct scenario *scenario = state->scenario;
    struct trial *trial = state->trial;
    size_t steady = scenario->arrival_count - scenario->first_steady;
    trial->allocated_percent =
        percent(state, state->running ? state->steady_allocated_milli / (double)MAX(steady, 1)
                                      : (double)state->allocated_milli);
    trial->refused_percent =
        100 * (double)state->steady_refused_milli / (double)MAX(state->steady_arrived_milli, 1);
    for (size_t i = 0; i < trial->curve_count; i++)
        trial->curve[i] =
            state->samples[i] ? percent(state, trial->curve[i] / (double)state->samples[i]) : NAN;

    for (size_t i = 0; state->running && i < scenario->arrival_count; i++)
        leave(state, i);
    free(state->running);
    free(state->samples);
    fgd_free(state->fgd);
    workload_free(state->mix);
    pool_free(state->pool);
}

void trial_perform(struct trial *trial, const struct scenario *scenario, trial_progress *progress,
                   void *context)
{
    struct trial_state state = {.trial = trial, .scenario = scenario};
    trial_begin(&state);
    double began_s = thread_cpu_s();
    for (size_t i = 0; i < scenario->event_count; i++) {
        const struct event *event = &scenario->events[i];
        if (!event->leaves)
            arrive(&state, event->arrival);
        else if (state.running)
            leave(&state, event->arrival);
        if (!event->leaves && event->arrival % PROGRESS_EVERY_PODS == 0)
            progress(context, trial, event->arrival + 1);
    }
    trial->cpu_s = thread_cpu_s() - began_s;
    trial_end(&state);
}

void trial_clear(struct trial *trial)
{
    free(trial->placements);
    free(trial->curve);
    *trial = (struct trial){0};
}
