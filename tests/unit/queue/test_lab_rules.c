/* Projects, limits and reservations, on seeded workloads. lab.h says what is checked every minute.
 */
#include <math.h>

#include "lab.h"
#include "unit.h"

#define SEEDS 40
#define BUSY_MINUTES 400
#define DAY_MINUTES 1440

struct seen {
    int accepted, refused, warned, entered;
};

static struct job_wish any_job(unsigned *seed)
{
    static const char *const projects[] = {"vision", "speech", NULL};
    struct job_wish wish = {draw_below(seed, 4), projects[draw_below(seed, 3)],
                            .gpus = draw_below(seed, 5) ? 1 : 2 + (int)draw_below(seed, 3),
                            .minutes = 1 + draw_below(seed, 30),
                            .preemptible = !draw_below(seed, 8)};
    wish.gpus = wish.owner == 3 && !wish.project && !draw_below(seed, 4) ? LAB_CARDS : wish.gpus;
    wish.limit_minutes = draw_below(seed, 4) ? wish.minutes + draw_below(seed, 20) : 0;
    return wish;
}

static void reserve_something(struct lab *lab, unsigned *seed, struct seen *seen)
{
    int gpus = (int)draw_below(seed, HOST_CARDS + 1);
    const struct lab_reservation *made =
        lab_reserve(lab, gpus, draw_below(seed, 90), 5 + draw_below(seed, 40));
    *(made ? &seen->accepted : &seen->refused) += 1;
    seen->warned += made && made->warned_of.count;
    for (unsigned i = made && gpus ? draw_below(seed, 4) : 0; i > 0; i--) {
        struct job_wish wish = any_job(seed);
        wish.gpus = MIN(wish.gpus, gpus);
        wish.reservation = made->reservation.id;
        lab_submit(lab, wish);
    }
}

static void test_reservations_and_limits_hold_and_every_job_starts(void **state)
{
    (void)state;
    struct seen seen = {0};
    for (unsigned number = 1; number <= SEEDS; number++) {
        unsigned seed = number;
        struct lab *lab = lab_new(number % 2 ? ORDER_FAIR : ORDER_QUICK);
        queue_account(lab->queue, 0, NULL)->quota->max_gpus = 4;
        queue_account(lab->queue, 1, NULL)->quota->max_gpus = 5;
        accounts_project(&lab->queue->accounts, "vision")->quota.max_gpus = 4;
        for (int minute = 0; minute < BUSY_MINUTES; minute++) {
            if (!draw_below(&seed, 3))
                lab_submit(lab, any_job(&seed));
            if (!draw_below(&seed, 25))
                reserve_something(lab, &seed, &seen);
            lab_pass_a_minute(lab);
        }
        for (int minute = 0; lab->live_count; minute++) {
            assert_true(minute < 7 * DAY_MINUTES);
            lab_pass_a_minute(lab);
        }
        for (size_t i = 0; i < lab->job_count; i++)
            seen.entered += lab->jobs[i].entry.reservation != 0;
        lab_free(lab);
    }
    assert_true(seen.accepted > 5 * SEEDS && seen.refused > SEEDS / 2 && seen.warned > SEEDS / 8 &&
                seen.entered > 3 * SEEDS);
}

static double gpu_minutes_of(const struct lab *lab, const char *project, int64_t owner)
{
    double sum = 0;
    for (const struct lab_job *job = lab->jobs; job < lab->jobs + lab->job_count; job++) {
        const struct account *account = job->entry.account;
        if (job->ended && string_equal(account->project->name, project) &&
            (owner == UNKNOWN || account->owner == owner))
            sum += (double)(request_gpus(job->request) * job->lasts_ms) / MINUTE_MS;
    }
    return sum;
}

/* Three users of vision and one of speech always have work waiting, and speech's jobs are longer.
 */
static void keep_busy(struct lab *lab, unsigned *seed)
{
    int waiting[4] = {0};
    for (size_t i = lab->first_live; i < lab->job_count; i++)
        waiting[lab->jobs[i].entry.account->owner] += lab->jobs[i].waits;
    for (unsigned owner = 0; owner < ARRAY_LEN(waiting); owner++) {
        while (waiting[owner]++ < LAB_CARDS)
            lab_submit(lab,
                       (struct job_wish){owner, owner < 3 ? "vision" : "speech",
                                         .gpus = 1 + (int)draw_below(seed, 2),
                                         .minutes = (owner < 3 ? 20 : 60) + draw_below(seed, 60)});
    }
}

static void test_busy_projects_get_time_by_their_weights(void **state)
{
    (void)state;
    static const double weights[] = {1, 2, 3, 0.25};
    for (unsigned number = 0; number < 2 * ARRAY_LEN(weights); number++) {
        unsigned seed = number;
        double weight = weights[number / 2];
        struct lab *lab = lab_new(number % 2 ? ORDER_QUICK : ORDER_FAIR);
        accounts_project(&lab->queue->accounts, "vision")->weight = weight;
        for (int minute = 0; minute < 7 * DAY_MINUTES; minute++) {
            keep_busy(lab, &seed);
            lab_pass_a_minute(lab);
        }
        double vision = gpu_minutes_of(lab, "vision", UNKNOWN);
        double ratio = vision / gpu_minutes_of(lab, "speech", UNKNOWN),
               part = gpu_minutes_of(lab, "vision", 0) / vision;
        if (fabs(ratio / weight - 1) > 0.1 || fabs(part * 3 - 1) > 0.1)
            fail_msg("order %u, weight %g: the ratio is %g, and one of three users has %g",
                     number % 2, weight, ratio, part);
        lab_free(lab);
    }
}

static void test_a_job_waits_out_a_reservation_and_keeps_its_turn(void **state)
{
    (void)state;
    struct lab *lab = lab_new(ORDER_FAIR);
    const struct reservation *reservation = &lab_reserve(lab, 1, 30, 30)->reservation;
    const struct lab_job *wide =
        lab_submit(lab, (struct job_wish){.gpus = LAB_CARDS, .minutes = 40, .limit_minutes = 40});
    const struct lab_job *brief =
        lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = 50, .limit_minutes = 50});
    const struct lab_job *slow =
        lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = 61, .limit_minutes = 61});
    lab_run(lab, 200);
    assert_int_equal(brief->first_started_ms, MINUTE_MS);
    assert_int_equal(wide->first_started_ms, reservation->span.until_ms);
    assert_true(slow->first_started_ms > wide->first_started_ms);
    lab_free(lab);
}

static void test_a_job_with_no_limit_keeps_no_cards_idle_until_a_distant_reservation(void **state)
{
    (void)state;
    struct lab *lab = lab_new(ORDER_FAIR);
    lab_reserve(lab, 1, DAY_MINUTES, 30);
    const struct lab_job *wide =
        lab_submit(lab, (struct job_wish){.gpus = LAB_CARDS, .minutes = 5});
    const struct lab_job *small = lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = 5});
    lab_run(lab, 1);
    assert_true(lab_job_runs(small) && !lab_job_runs(wide));
    lab_run(lab, DAY_MINUTES + 30);
    assert_true(lab_job_runs(wide));
    lab_free(lab);
}

static void test_many_reservations_of_other_cards_do_not_cost_a_job_its_turn(void **state)
{
    (void)state;
    struct lab *lab = lab_new(ORDER_FAIR);
    for (int i = 0; i < 60; i++)
        assert_non_null(lab_reserve(lab, HOST_CARDS, 5 + 15 * i, 10));
    for (int i = 0; i < HOST_CARDS; i++)
        lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = i ? 500 : 2, .limit_minutes = 600});
    lab_run(lab, 1);

    const struct lab_job *wide =
        lab_submit(lab, (struct job_wish){.gpus = HOST_CARDS, .minutes = 60, .limit_minutes = 60});
    lab_submit(lab, (struct job_wish){.gpus = 1, .minutes = 2000, .limit_minutes = 2000});
    lab_run(lab, 510);
    assert_true(lab_job_runs(wide));
    lab_free(lab);
}

static void test_a_job_that_no_limit_could_allow_holds_up_no_other(void **state)
{
    (void)state;
    struct lab *lab = lab_new(ORDER_FAIR);
    accounts_project(&lab->queue->accounts, "vision")->quota.max_gpus = 2;
    const struct lab_job *wide =
        lab_submit(lab, (struct job_wish){0, "vision", .gpus = 3, .minutes = 5});
    const struct lab_job *small =
        lab_submit(lab, (struct job_wish){1, "vision", .gpus = 2, .minutes = 5});
    lab_run(lab, 1);
    assert_true(lab_job_runs(small) && !lab_job_runs(wide));
    lab_free(lab);
}

static void test_a_reservation_takes_cards_of_jobs_with_no_limit_last(void **state)
{
    (void)state;
    struct lab *lab = lab_new(ORDER_FAIR);
    lab_submit(lab, (struct job_wish){.gpus = HOST_CARDS, .minutes = 999});
    lab_submit(lab, (struct job_wish){.gpus = HOST_CARDS, .minutes = 60, .limit_minutes = 60});
    lab_run(lab, 1);
    assert_int_equal(lab_reserve(lab, HOST_CARDS, 59, 10)->warned_of.count, 0);
    assert_string_equal(lab_reserve(lab, HOST_CARDS, 58, 10)->warned_of.items[0], "1");
    assert_null(lab_reserve(lab, 1, 60, 1));
    lab_free(lab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reservations_and_limits_hold_and_every_job_starts),
        cmocka_unit_test(test_busy_projects_get_time_by_their_weights),
        cmocka_unit_test(test_a_job_waits_out_a_reservation_and_keeps_its_turn),
        cmocka_unit_test(test_a_job_with_no_limit_keeps_no_cards_idle_until_a_distant_reservation),
        cmocka_unit_test(test_many_reservations_of_other_cards_do_not_cost_a_job_its_turn),
        cmocka_unit_test(test_a_job_that_no_limit_could_allow_holds_up_no_other),
        cmocka_unit_test(test_a_reservation_takes_cards_of_jobs_with_no_limit_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
