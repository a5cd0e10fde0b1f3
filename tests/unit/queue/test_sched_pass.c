/* Seeded workloads run through the queue on a simulated clock. */
#include "queue/sched_pass.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "unit.h"

#define CARDS 8
#define JOBS 300
#define MINUTE_MS 60000

struct job {
    struct queue_entry entry;
    struct request *request;
    int64_t arrives_ms, lasts_ms, promised_ms;
    bool ended;
};

struct world {
    struct node *node;
    struct queue *queue;
    struct job jobs[JOBS];
    int64_t now_ms;
};

static unsigned draw(unsigned *seed, unsigned below)
{
    return (unsigned)rand_r(seed) % below;
}

/* Mostly one-card jobs, arriving faster than they can be served. */
static struct world *world_new(unsigned seed, bool with_limits)
{
    struct world *world = xcalloc(1, sizeof *world);
    world->node = node_new("host", CARDS);
    for (int i = 0; i < CARDS; i++)
        snprintf(world->node->gpus[i].uuid, GPU_UUID_SIZE, "GPU-%d", i);
    world->queue = queue_new(3600);
    for (int i = 0; i < JOBS; i++) {
        struct job *job = &world->jobs[i];
        *job = (struct job){.request = request_new(),
                            .arrives_ms = i * MINUTE_MS,
                            .lasts_ms = (1 + draw(&seed, 20)) * MINUTE_MS,
                            .promised_ms = NEVER_MS};
        job->request->groups[0].gpus = draw(&seed, 8) ? 1 : 2 + (int)draw(&seed, CARDS - 1);
        if (with_limits)
            job->request->time_limit_s = job->lasts_ms / 1000 + draw(&seed, 3) * 300;
        job->entry = (struct queue_entry){.id = {i + 1, NO_INDEX},
                                          .account = queue_account(world->queue, 0, NULL),
                                          .request = job->request};
        snprintf(job->entry.name, sizeof job->entry.name, "job %d", i + 1);
    }
    return world;
}

static void world_free(struct world *world)
{
    for (int i = 0; i < JOBS; i++)
        request_free(world->jobs[i].request);
    queue_free(world->queue);
    node_free(world->node);
    free(world);
}

static bool check_start(struct queue_entry *entry, const struct grant *grant, void *context)
{
    const struct world *world = context;
    assert_true(world->now_ms <= ((struct job *)entry)->promised_ms);
    for (size_t i = 0; i < world->queue->running_count; i++) {
        for (size_t j = 0; j < grant->gpu_count; j++)
            assert_null(grant_find(&world->queue->running[i]->grant, grant->gpus[j].uuid));
    }
    return true;
}

static void pass_a_minute(struct world *world)
{
    for (struct job *job = world->jobs; job < world->jobs + JOBS; job++) {
        if (job->arrives_ms == world->now_ms)
            queue_add(world->queue, &job->entry);
        if (job->entry.grant.task_count && world->now_ms == job->entry.started_ms + job->lasts_ms) {
            queue_finish(world->queue, &job->entry, world->now_ms);
            job->ended = true;
        }
    }
    AUTO_POOL struct pool *pool = pool_new();
    pool_add_node(pool, world->node);
    for (size_t i = 0; i < world->queue->running_count; i++)
        pool_charge(pool, &world->queue->running[i]->grant, world->queue->running[i]->name);
    struct sched_pass pass = {world->queue, pool,        .now_ms = world->now_ms,
                              JOBS,         check_start, world};
    sched_pass_run(&pass);
    struct job *reserved = (struct job *)pass.top_job.entry;
    if (reserved)
        reserved->promised_ms = MIN(reserved->promised_ms, pass.top_job.start_ms);
    sched_pass_clear(&pass);
    world->now_ms += MINUTE_MS;
}

/* Returns how many jobs overtook an older one. */
static int run_to_the_end(struct world *world)
{
    while (world->now_ms <= JOBS * MINUTE_MS || world->queue->running_count)
        pass_a_minute(world);
    int overtakings = 0;
    int64_t latest_start_ms = 0;
    for (const struct job *job = world->jobs; job < world->jobs + JOBS; job++) {
        assert_true(job->ended);
        overtakings += job->entry.started_ms < latest_start_ms;
        latest_start_ms = MAX(latest_start_ms, job->entry.started_ms);
    }
    assert_int_equal(queue_account(world->queue, 0, NULL)->usage.held_milli, 0);
    return overtakings;
}

static void test_backfill_never_delays_a_reserved_start(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 3; seed++) {
        struct world *world = world_new(seed, true);
        assert_true(run_to_the_end(world) > 0);
        world_free(world);
    }
}

static void test_without_limits_nothing_overtakes_on_like_cards(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 3; seed++) {
        struct world *world = world_new(seed, false);
        assert_int_equal(run_to_the_end(world), 0);
        world_free(world);
    }
}

static bool start_any(struct queue_entry *entry, const struct grant *grant, void *context)
{
    (void)entry, (void)grant, (void)context;
    return true;
}

enum obstacle { NOTHING, MODE_RESTORE, HOST_CLOSED_BRIEFLY, OTHER_MANAGER, DRAIN, OUTSIDER };

static void pass_with(struct world *world, enum obstacle obstacle)
{
    static const enum withhold_term terms[] = {[MODE_RESTORE] = WITHHELD_BRIEFLY,
                                               [OTHER_MANAGER] = WITHHELD_UNTIL_TURN,
                                               [DRAIN] = WITHHELD_INDEFINITELY};
    AUTO_POOL struct pool *pool = pool_new();
    pool_add_node(pool, world->node);
    if (obstacle == OUTSIDER)
        pool_set_outsiders(pool, "host", "GPU-7", 100, "pid 1");
    else if (obstacle == HOST_CLOSED_BRIEFLY)
        pool_close_for(pool, "host", "has yet to report", WITHHELD_BRIEFLY);
    else if (obstacle)
        pool_withhold_for(pool, "host", "GPU-7", "withheld", terms[obstacle]);
    for (size_t i = 0; i < world->queue->running_count; i++)
        pool_charge(pool, &world->queue->running[i]->grant, world->queue->running[i]->name);
    struct sched_pass pass = {world->queue, pool, NULL, world->now_ms, JOBS, .start = start_any};
    sched_pass_run(&pass);
    sched_pass_clear(&pass);
}

static void test_a_top_job_survives_what_is_briefly_in_its_way(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        enum obstacle first, second;
        int64_t between_ms;
        bool overtaken;
    } cases[] = {
        {"a mode being restored", MODE_RESTORE, MODE_RESTORE, MINUTE_MS, false},
        {"another manager's turn", OTHER_MANAGER, OTHER_MANAGER, MINUTE_MS, false},
        {"a drain that came first", DRAIN, DRAIN, 1000, true},
        {"an outsider that came first", OUTSIDER, OUTSIDER, 1000, true},
        {"a new drain", NOTHING, DRAIN, 1000, false},
        {"a new outsider", NOTHING, OUTSIDER, 1000, false},
        {"an outsider just after a takeover", HOST_CLOSED_BRIEFLY, OUTSIDER, 1000, false},
        {"a drain that stays", NOTHING, DRAIN, TOP_JOB_PATIENCE_MS, true},
        {"an outsider that stays", NOTHING, OUTSIDER, TOP_JOB_PATIENCE_MS, true},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct world *world = world_new(1, false);
        struct job *running = &world->jobs[0], *big = &world->jobs[1], *small = &world->jobs[2];
        running->request->groups[0].gpus = small->request->groups[0].gpus = 1;
        big->request->groups[0].gpus = CARDS;
        world->now_ms = MINUTE_MS;
        queue_add(world->queue, &running->entry);
        pass_with(world, NOTHING);
        queue_add(world->queue, &big->entry);
        pass_with(world, cases[i].first);
        world->now_ms += cases[i].between_ms;
        queue_add(world->queue, &small->entry);
        pass_with(world, cases[i].second);
        if ((small->entry.grant.task_count > 0) != cases[i].overtaken)
            fail_msg("%s", cases[i].name);
        while (world->queue->running_count)
            queue_finish(world->queue, world->queue->running[0], world->now_ms);
        world_free(world);
    }
}

static void test_usage_fades_alike_however_often_it_is_advanced(void **state)
{
    (void)state;
    struct usage idle = {.gpu_s = 1000}, once = {.held_milli = 2000}, often = once;
    usage_advance(&idle, 3600 * 1000, 3600);
    assert_true(fabs(idle.gpu_s - 500) < 1e-6);
    usage_advance(&once, 10 * 1000, 604800);
    for (int64_t ms = 1; ms <= 10 * 1000; ms++)
        usage_advance(&often, ms, 604800);
    assert_true(fabs(once.gpu_s - 20) < 1e-3 && fabs(often.gpu_s - once.gpu_s) < 1e-6);
    usage_advance(&idle, 0, 3600);
    assert_true(fabs(idle.gpu_s - 500) < 1e-6);
}

static void count_progress(void *count)
{
    ++*(int *)count;
}

/* A controller keeps its lock alive from this, however long the pass takes. */
static void test_a_pass_reports_progress_for_each_kind_of_job(void **state)
{
    (void)state;
    struct world *world = world_new(1, false);
    for (int i = 0; i < JOBS; i++) {
        world->jobs[i].request->groups[0].gpus = CARDS;
        world->jobs[i].request->time_limit_s = 60 + i;
        queue_add(world->queue, &world->jobs[i].entry);
    }
    AUTO_POOL struct pool *pool = pool_new();
    pool_add_node(pool, world->node);
    pool_withhold_for(pool, "host", "GPU-7", "drained", WITHHELD_INDEFINITELY);
    int count = 0;
    struct sched_pass pass = {world->queue,
                              pool,
                              NULL,
                              0,
                              JOBS,
                              .start = start_any,
                              .on_progress = count_progress,
                              .progress_context = &count};
    sched_pass_run(&pass);
    assert_in_range(count, JOBS, 3 * JOBS);
    sched_pass_clear(&pass);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_backfill_never_delays_a_reserved_start),
        cmocka_unit_test(test_without_limits_nothing_overtakes_on_like_cards),
        cmocka_unit_test(test_a_top_job_survives_what_is_briefly_in_its_way),
        cmocka_unit_test(test_a_pass_reports_progress_for_each_kind_of_job),
        cmocka_unit_test(test_usage_fades_alike_however_often_it_is_advanced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
