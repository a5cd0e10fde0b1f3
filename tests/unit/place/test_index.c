/* The index changes how soon the answer comes, and nothing else. */
#include <stdio.h>

#include "base/alloc.h"
#include "chance.h"
#include "place/scorer.h"
#include "unit.h"

#define BUILDS 40
#define TWINS 4

struct job {
    struct grant grant;
    char holder[16];
};

static void assert_same_grant(const struct grant *a, const struct grant *b)
{
    assert_int_equal(a->task_count, b->task_count);
    for (size_t i = 0; i < a->task_count; i++)
        assert_string_equal(a->tasks[i].host, b->tasks[i].host);
    for (size_t i = 0; i < a->gpu_count; i++)
        assert_string_equal(a->gpus[i].uuid, b->gpus[i].uuid);
}

static void add_twins(struct rig *rig, struct rng *rng)
{
    uint64_t first_build = rng_next(rng);
    for (int i = 0; i < BUILDS * TWINS; i++)
        chance_node(rig, &(struct rng){first_build + (uint64_t)roll(rng, BUILDS)}, 4);
}

static void disturb(struct rig *rig, struct rng *rng)
{
    const struct node *node = rig->nodes[rng_below(rng, rig->node_count)];
    bool comes = roll(rng, 3) == 0;
    if (node->gpu_count)
        pool_set_outsiders(rig->pool, node->name, node->gpus[0].uuid, comes ? 9000 : 0,
                           comes ? "pid 1" : NULL);
}

/* Jobs of `shape_count` shapes come, and each stays for up to `most_live` arrivals. */
static void play(uint64_t seed, size_t shape_count, size_t most_live, size_t arrivals)
{
    struct rng rng = {seed};
    AUTO_RIG struct rig rig = {0};
    add_twins(&rig, &rng);
    struct pool *pool = rig_pool(&rig);
    AUTO_FREE struct job *jobs = xcalloc(most_live, sizeof *jobs);
    size_t placed = 0;
    for (size_t i = 0; i < arrivals; i++) {
        struct job *job = &jobs[rng_below(&rng, most_live)];
        pool_release(pool, &job->grant, job->holder);
        grant_clear(&job->grant);
        if (roll(&rng, 30) == 0)
            disturb(&rig, &rng);

        size_t shape = rng_below(&rng, shape_count);
        AUTO_REQUEST struct request *request =
            chance_request(&(struct rng){seed << 32 | shape}, true);
        request->groups->ram_mib += (int64_t)shape / 2;
        workload_observe(rig.workload, request);
        struct scorer scorer = scorer_for(pool, rig.workload, request);
        AUTO_GRANT struct grant scanned = {0};
        placed += place_with(pool, &scorer, false, request, &scanned);
        place_with(pool, &scorer, true, request, &job->grant);
        assert_same_grant(&scanned, &job->grant);
        snprintf(job->holder, sizeof job->holder, "job %d", (int)i);
        pool_charge(pool, &job->grant, job->holder);
    }
    assert_non_null(pool->index);
    assert_in_range(placed, arrivals / 10, arrivals - 1);
    for (size_t i = 0; i < most_live; i++)
        grant_clear(&jobs[i].grant);
}

static void test_few_shapes(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 8; seed++)
        play(seed, 30, seed % 2 ? 40 : 400, 1000);
}

static void test_more_shapes_than_it_keeps(void **state)
{
    (void)state;
    play(1, 6000, 60, 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_few_shapes),
        cmocka_unit_test(test_more_shapes_than_it_keeps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
