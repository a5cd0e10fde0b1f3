/* Learned run times, and what the queue does with them. */
#include "base/alloc.h"
#include "lab.h"
#include "unit.h"

#define HOUR_MS (60 * MINUTE_MS)

static void test_the_nearest_like_jobs_decide_an_estimate(void **state)
{
    (void)state;
    struct past {
        unsigned owner;
        const char *name, *command;
        int64_t gpus, minutes;
    };
    static const struct past history[] = {
        {1, "train", "fit a", 1, 600}, {1, "test", "check", 1, 2},
        {1, "sleep", "sleep 5", 1, 5}, {1, "sleep", "sleep 90", 1, 90},
        {1, "train", "fit a", 8, 60},  {2, "train", "fit a", 1, 10},
    };
    static const struct {
        const char *why;
        struct past job;
        bool is_owners;
    } cases[] = {
        {"the same job", {1, "train", "fit a", 1, 600}, true},
        {"its name, with a new command", {1, "train", "fit b", 1, 600}, true},
        {"its command, with a new name", {1, "other", "check", 1, 2}, true},
        {"its command among those of its name", {1, "sleep", "sleep 90", 1, 90}, true},
        {"its size", {1, "train", "fit a", 8, 60}, true},
        {"its owner", {2, "new", "new", 1, 10}, true},
        {"others' jobs of its size", {3, "new", "new", 8, 60}, false},
    };
    struct runtimes *runtimes = runtimes_new();
    for (size_t i = 0; i < 10 * ARRAY_LEN(history); i++) {
        const struct past *job = &history[i % ARRAY_LEN(history)];
        struct job_traits traits =
            job_traits_make(job->owner, job->name, job->command, job->gpus, (int64_t)i * HOUR_MS);
        runtimes_add_ended(runtimes, &traits, job->minutes * MINUTE_MS);
    }
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct past *job = &cases[i].job;
        struct job_traits traits =
            job_traits_make(job->owner, job->name, job->command, job->gpus, 999 * HOUR_MS);
        struct runtime_estimate estimate = runtimes_estimate(runtimes, &traits);
        double ratio = (double)estimate.run_ms / (double)(job->minutes * MINUTE_MS);
        if (ratio < 0.85 || ratio > 1.15 || estimate.is_owners != cases[i].is_owners)
            fail_msg("%s: %g times what it takes", cases[i].why, ratio);
    }
    runtimes_free(runtimes);
}

static void test_members_that_go_on_running_raise_a_sweeps_estimate(void **state)
{
    (void)state;
    struct runtimes *runtimes = runtimes_new();
    struct job_traits earlier = job_traits_make(1, NULL, NULL, 1, 0),
                      sweep = job_traits_make(1, NULL, NULL, 1, HOUR_MS);
    runtimes_add_ended(runtimes, &earlier, MINUTE_MS);
    runtimes_add_running(runtimes, &sweep, MINUTE_MS / 10);
    assert_int_equal(runtimes_estimate(runtimes, &sweep).run_ms, MINUTE_MS);
    runtimes_add_running(runtimes, &sweep, 5 * HOUR_MS);
    assert_true(runtimes_estimate(runtimes, &sweep).run_ms > 5 * HOUR_MS);
    runtimes_forget_running(runtimes);
    assert_int_equal(runtimes_estimate(runtimes, &sweep).run_ms, MINUTE_MS);
    runtimes_free(runtimes);
}

static void test_a_flood_of_new_kinds_leaves_the_common_ones(void **state)
{
    (void)state;
    struct runtimes *runtimes = runtimes_new();
    struct job_traits daily = job_traits_make(1, "daily", NULL, 1, 0);
    for (int i = 0; i < 100000; i++) {
        struct job_traits once = job_traits_make(1, "once", NULL, 1, i * HOUR_MS);
        runtimes_add_ended(runtimes, i % 100 ? &once : &daily, i % 100 ? MINUTE_MS : HOUR_MS);
    }
    assert_true(runtimes_estimate(runtimes, &daily).run_ms > HOUR_MS * 9 / 10);
    runtimes_free(runtimes);
}

static void learn(struct lab *lab, struct job_wish wish)
{
    lab_submit(lab, wish);
    lab_run(lab, wish.minutes + 10);
}

/* The job in the way is expected to take an hour, and takes ten. */
static void test_backfill_by_an_estimate_stops_when_that_has_passed(void **state)
{
    (void)state;
    for (enum queue_order order = ORDER_FAIR; order <= ORDER_QUICK; order++) {
        struct lab *lab = lab_new(order);
        learn(lab, (struct job_wish){.name = "train", .gpus = 1, .minutes = 60});
        int64_t began_ms = lab->now_ms;
        lab_submit(lab, (struct job_wish){.name = "train", .gpus = 1, .minutes = 600});
        struct lab_job *wide = lab_submit(lab, (struct job_wish){.gpus = LAB_CARDS, .minutes = 1});
        wide->entry.priority = 1;
        wide->waits = false;
        lab_run(lab, 1);
        wide->waits = true;
        const struct lab_job *endless =
            lab_submit(lab, (struct job_wish){.name = "train", .gpus = 1, .minutes = 1});
        int overtaken = 0;
        while (!lab_job_runs(wide)) {
            const struct lab_job *small =
                lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = 5, .limit_minutes = 5});
            lab_run(lab, 1);
            overtaken += lab_job_runs(small);
            assert_true(!lab_job_runs(small) ||
                        small->first_started_ms + 5 * MINUTE_MS <= began_ms + HOUR_MS);
        }
        assert_true(overtaken >= 50 && !endless->first_started_ms);
        assert_int_equal(wide->first_started_ms, began_ms + 10 * HOUR_MS);
        lab_free(lab);
    }
}

static void test_no_job_backfills_on_a_guess(void **state)
{
    (void)state;
    struct lab *lab = lab_new(ORDER_FAIR);
    learn(lab, (struct job_wish){1, .gpus = 1, .minutes = 600});
    lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = 60});
    lab_submit(lab, (struct job_wish){.gpus = LAB_CARDS, .minutes = 1});
    const struct lab_job *small =
        lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = 1, .limit_minutes = 1});
    lab_run(lab, 10);
    assert_int_equal(small->first_started_ms, 0);
    lab_run(lab, 1);
    assert_true(lab_job_runs(small)); /* the age of the job in the way has become evidence */
    lab_free(lab);
}

static void test_quick_serves_short_jobs_first_and_starves_none(void **state)
{
    (void)state;
    struct lab *lab = lab_new(ORDER_QUICK);
    const struct job_wish slow = {.name = "slow", .gpus = HOST_CARDS, .minutes = 240},
                          brief = {.name = "brief", .gpus = 1, .minutes = 10};
    learn(lab, slow);
    learn(lab, brief);
    const struct lab_job *large = lab_submit(lab, slow);
    size_t first_brief = lab->job_count;
    while (!large->first_started_ms) {
        while (lab->live_count < 3 * (size_t)LAB_CARDS)
            lab_submit(lab, brief);
        lab_run(lab, 1);
    }
    assert_true(lab->jobs[first_brief + 1000].first_started_ms < large->first_started_ms);
    /* Four cards for four hours are due after 4 x 8 h x the root of 4. */
    assert_true(large->first_started_ms - large->entry.queued_ms <= 64 * HOUR_MS);
    lab_free(lab);
}

static void test_the_first_entries_come_in_the_order_of_the_queue(void **state)
{
    (void)state;
    static const char *const names[] = {"a", "b", "c"};
    unsigned seed = 1;
    struct lab *lab = lab_new(ORDER_FAIR);
    for (unsigned i = 0; i < ARRAY_LEN(names); i++)
        learn(lab, (struct job_wish){i, names[i % 2], names[i], .gpus = 1, .minutes = 5 + 40 * i});
    lab_submit(lab, (struct job_wish){.gpus = LAB_CARDS, .minutes = 999});
    enum { COUNT = 300 };
    for (int i = 0; i < COUNT; i++) {
        lab_run(lab, !draw_below(&seed, 10) || !i);
        lab_submit(lab, (struct job_wish){draw_below(&seed, 3), names[draw_below(&seed, 2)],
                                          names[draw_below(&seed, 3)], .gpus = 1})
            ->entry.request = lab->jobs[draw_below(&seed, 2)].request;
    }
    for (enum queue_order order = ORDER_FAIR; order <= ORDER_QUICK; order++) {
        queue_set_order(lab->queue, order);
        lab_run(lab, 1);
        const struct queue_entry *first[COUNT + 1];
        assert_int_equal(order_first_entries(lab->queue, first, COUNT + 1), COUNT);
        for (size_t i = 0; i < COUNT; i++)
            assert_int_equal(order_count_ahead(lab->queue, first[i]), i);
    }
    lab_free(lab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_nearest_like_jobs_decide_an_estimate),
        cmocka_unit_test(test_members_that_go_on_running_raise_a_sweeps_estimate),
        cmocka_unit_test(test_a_flood_of_new_kinds_leaves_the_common_ones),
        cmocka_unit_test(test_backfill_by_an_estimate_stops_when_that_has_passed),
        cmocka_unit_test(test_no_job_backfills_on_a_guess),
        cmocka_unit_test(test_quick_serves_short_jobs_first_and_starves_none),
        cmocka_unit_test(test_the_first_entries_come_in_the_order_of_the_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
