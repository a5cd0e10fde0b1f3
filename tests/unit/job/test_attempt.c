#include "base/alloc.h"
#include "job/attempt.h"
#include "unit.h"

#define PREEMPTED "preempted by job 2 of ci"

/* Whether a job that was being preempted is queued again, when its host reports this end. */
static bool comes_back_after(enum job_state state, const char *reason)
{
    struct attempt *attempt = attempt_new("token", &(struct grant){0}, 1000);
    stop_set(&attempt->stop, STOP_CANCELLED, PREEMPTED);
    attempt->comeback = COMEBACK_PREEMPTED;
    attempt->began = true;
    attempt->outcome = job_outcome_of(state, reason);
    AUTO_OUTCOME struct job_outcome outcome =
        attempt_judge(attempt, (struct attempt_rules){.remote = true}, 2000);
    bool comes_back = attempt_comes_back(attempt, &outcome);
    attempt_free(attempt);
    return comes_back;
}

static void test_a_preempted_job_outlasts_a_power_cut_on_its_host(void **state)
{
    (void)state;
    assert_true(comes_back_after(JOB_CANCELLED, PREEMPTED));
    assert_true(comes_back_after(JOB_CANCELLED, UNEXPLAINED_STOP_REASON));
    assert_true(comes_back_after(JOB_LOST, "the host was restarted while it ran"));
}

static void test_its_own_end_or_a_cancel_on_its_host_is_final(void **state)
{
    (void)state;
    assert_false(comes_back_after(JOB_DONE, NULL));
    assert_false(comes_back_after(JOB_FAILED, "exited with status 1"));
    assert_false(comes_back_after(JOB_CANCELLED, "cancelled by ci"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_preempted_job_outlasts_a_power_cut_on_its_host),
        cmocka_unit_test(test_its_own_end_or_a_cancel_on_its_host_is_final),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
