#include "replay/run.h"

#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "replay/baselines.h"

#define PROGRESS_EVERY_PODS 64

const char *const contender_names[] = {"auto", "binpack", "spread", "random", "bestfit", "fgd"};

/* A pod that is running, and may leave. */
struct stay {
    struct grant grant;
    char holder[12];
};

struct player {
    struct run *run;
    const struct scenario *scenario;
    struct pool *pool;
    struct workload *mix;
    struct fgd *fgd;
    struct dice dice;
    struct stay **stays; /* by arrival; NULL without departures */

    int64_t arrived_milli, allocated_milli;
    int64_t steady_arrived_milli, steady_refused_milli;
    double steady_allocated_milli; /* summed over arrivals */
    size_t *samples;               /* that each point of the curve sums */
};

static double thread_cpu_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static struct scorer scorer_of(struct player *player, const struct request *request)
{
    switch (player->run->contender) {
    case CONTENDER_RANDOM:
        return scorer_random(&player->dice);
    case CONTENDER_BESTFIT:
        return scorer_bestfit();
    case CONTENDER_FGD:
        return scorer_fgd(player->fgd);
    default:
        workload_observe(player->mix, request);
        return scorer_for(player->pool, player->mix, request);
    }
}

static void settle(struct player *player, uint32_t arrival, struct grant *grant)
{
    struct placement *placement = &player->run->placements[arrival];
    placement->member = &player->scenario->members[strtoul(grant->tasks->host, NULL, 10)];
    for (size_t i = 0; i < grant->gpu_count; i++)
        placement->cards |= UINT64_C(1) << strtoul(grant->gpus[i].uuid, NULL, 10);
    player->run->placed++;
    if (!player->stays) {
        pool_charge(player->pool, grant, "a pod");
        return;
    }
    struct stay *stay = player->stays[arrival] = xcalloc(1, sizeof *stay);
    snprintf(stay->holder, sizeof stay->holder, "%u", arrival);
    stay->grant = *grant;
    *grant = (struct grant){0};
    pool_charge(player->pool, &stay->grant, stay->holder);
}

static double percent(const struct player *player, double milli)
{
    return 100 * milli / (double)player->scenario->capacity_milli;
}

static size_t curve_point(const struct player *player, int64_t arrived_milli)
{
    return (size_t)MIN(percent(player, (double)arrived_milli) + 0.5, RUN_MAX_CURVE_PERCENT + 1);
}

static void arrive(struct player *player, uint32_t arrival)
{
    struct run *run = player->run;
    const struct trace_shape *shape = player->scenario->arrivals[arrival]->shape;
    struct request request = *shape->request;
    if (run->contender < CONTENDER_RANDOM)
        request.policy = (enum policy)run->contender;
    struct scorer scorer = scorer_of(player, &request);
    AUTO_GRANT struct grant grant = {0};
    bool placed = place_with(player->pool, &scorer, run->indexed, &request, &grant);
    if (placed)
        settle(player, arrival, &grant);

    /* Arrivals come at random, so what they find is the mean over time. */
    if (arrival >= player->scenario->first_steady) {
        player->steady_allocated_milli += (double)player->allocated_milli;
        player->steady_arrived_milli += shape->demand_milli;
        player->steady_refused_milli += placed ? 0 : shape->demand_milli;
    }
    player->arrived_milli += shape->demand_milli;
    player->allocated_milli += placed ? shape->demand_milli : 0;
    if (!placed && isnan(run->first_refusal_percent))
        run->first_refusal_percent = percent(player, (double)player->arrived_milli);
    size_t point = curve_point(player, player->arrived_milli);
    if (point < run->curve_count) {
        run->curve[point] += (double)player->allocated_milli;
        player->samples[point]++;
    }
}

static void leave(struct player *player, size_t arrival)
{
    AUTO_FREE struct stay *stay = TAKE(player->stays[arrival]);
    if (!stay)
        return;
    pool_release(player->pool, &stay->grant, stay->holder);
    grant_clear(&stay->grant);
    player->allocated_milli -= player->scenario->arrivals[arrival]->shape->demand_milli;
}

static void player_begin(struct player *player)
{
    const struct scenario *scenario = player->scenario;
    struct run *run = player->run;
    player->pool = pool_new();
    player->mix = workload_new();
    player->dice.state = ~(uint64_t)scenario->settings.seed;
    for (size_t i = 0; i < scenario->member_count; i++)
        pool_add_node(player->pool, scenario->members[i].node);
    if (run->contender == CONTENDER_FGD)
        player->fgd = fgd_new(scenario->trace, player->pool);
    if (scenario->settings.protocol == PROTOCOL_DEPARTURES)
        player->stays = xcalloc(scenario->arrival_count, sizeof *player->stays);
    run->placements = xcalloc(scenario->arrival_count, sizeof *run->placements);
    run->first_refusal_percent = NAN;
    run->curve_count = MIN(curve_point(player, scenario->demand_milli), RUN_MAX_CURVE_PERCENT) + 1;
    run->curve = xcalloc(run->curve_count, sizeof *run->curve);
    player->samples = xcalloc(run->curve_count, sizeof *player->samples);
}

static void player_end(struct player *player)
{
    const struct scenario *scenario = player->scenario;
    struct run *run = player->run;
    size_t steady = scenario->arrival_count - scenario->first_steady;
    run->allocated_percent =
        percent(player, player->stays ? player->steady_allocated_milli / (double)MAX(steady, 1)
                                      : (double)player->allocated_milli);
    run->refused_percent =
        100 * (double)player->steady_refused_milli / (double)MAX(player->steady_arrived_milli, 1);
    for (size_t i = 0; i < run->curve_count; i++)
        run->curve[i] =
            player->samples[i] ? percent(player, run->curve[i] / (double)player->samples[i]) : NAN;

    for (size_t i = 0; player->stays && i < scenario->arrival_count; i++)
        leave(player, i);
    free(player->stays);
    free(player->samples);
    fgd_free(player->fgd);
    workload_free(player->mix);
    pool_free(player->pool);
}

void run_play(struct run *run, const struct scenario *scenario, run_progress *progress,
              void *context)
{
    struct player player = {.run = run, .scenario = scenario};
    player_begin(&player);
    double began_s = thread_cpu_s();
    for (size_t i = 0; i < scenario->event_count; i++) {
        const struct event *event = &scenario->events[i];
        if (!event->leaves)
            arrive(&player, event->arrival);
        else if (player.stays)
            leave(&player, event->arrival);
        if (!event->leaves && event->arrival % PROGRESS_EVERY_PODS == 0)
            progress(context, run, event->arrival + 1);
    }
    run->cpu_s = thread_cpu_s() - began_s;
    player_end(&player);
}

void run_clear(struct run *run)
{
    free(run->placements);
    free(run->curve);
    *run = (struct run){0};
}
