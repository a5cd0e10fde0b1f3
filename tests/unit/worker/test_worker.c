#include "unit.h"

#include <unistd.h>

#include "worker/worker.h"

static int hang(const void *input, struct text *output, struct error *err)
{
    (void)input, (void)output, (void)err;
    return pause();
}

static int answer(const void *input, struct text *output, struct error *err)
{
    (void)input, (void)err;
    text_add(output, "here");
    return 0;
}

static void count_answer(const struct text *output, const struct error *failure, void *count)
{
    assert_null(failure);
    assert_string_equal(text_get(output), "here");
    ++*(int *)count;
}

static void test_one_users_hung_calls_hold_up_no_other_user(void **state)
{
    (void)state;
    enum { CALLS = 40 };
    struct event_base *events = event_base_new();
    struct worker_pool *pool = worker_pool_new(events, 60000);
    int answers = 0;
    for (int i = 0; i < CALLS; i++)
        worker_start_for_user(pool, 1001, hang, NULL, count_answer, &answers);
    for (int i = 0; i < CALLS; i++)
        worker_start_for_user(pool, 1002, answer, NULL, count_answer, &answers);
    while (answers < CALLS)
        event_base_loop(events, EVLOOP_ONCE);
    worker_pool_free(pool);
    event_base_free(events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_users_hung_calls_hold_up_no_other_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
