#include "config/config.h"

#include "base/units.h"
#include "unit.h"

static void test_a_users_limits_override_the_general_ones(void **state)
{
    (void)state;
    struct error err;
    struct config *config = config_parse("limits: {gpus: 2, time: 1h}\nkill_grace:\n"
                                         "user_limits:\n  ci: {gpus: 0}\n  1234: {time: 2h}\n",
                                         &err);
    assert_non_null(config);
    assert_int_equal(config->kill_grace_s, 10);
    assert_int_equal(limits_of_user(&config->limits, "ci", 1, NULL).gpus, 0);
    assert_int_equal(limits_of_user(&config->limits, "ci", 1, NULL).time_s, 3600);
    assert_int_equal(limits_of_user(&config->limits, "other", 1234, NULL).time_s, 7200);
    assert_int_equal(limits_of_user(&config->limits, "other", 2, NULL).priority, UNKNOWN);
    config_free(config);
}

static void test_errors_name_their_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n\nlimit: 3", "line 3: unknown key 'limit'"},
        {"history:\n  keep: 30", "line 2: keep: '30' is not a duration"},
        {"limits.gpus: 2",
         "line 1: unknown key 'limits.gpus'; nest it, as in 'limits: {gpus: ...}'"},
        {"shares: stop", "line 1: shares has keys of its own, as in 'shares: {enforce: ...}'"},
        {"user_limits:\n  ci:\n    gpu: 1", "line 3: unknown key 'gpu'"},
        {"idle_exit: 1s\nidle_exit: 2s", "line 2: 'idle_exit' is already on line 1"},
        {"idle_exit: 1s\nIdle_Exit: 2s", "line 2: 'Idle_Exit' is already on line 1"},
        {"limits:\n\tgpus: 1", "indent with spaces"},
        {"limits: 4", "line 1: limits has keys of its own"},
        {"limits: &a {}\nhistory: *a", "line 2: aliases"},
        {"idle_exit: 1s\n---\nidle_exit: 2s", "a second document"},
        {"\nadmin_group: caf\xe9", "line 2"},
        {"a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "deeper than 32"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = {0};
        assert_null(config_parse(cases[i][0], &err));
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_users_limits_override_the_general_ones),
        cmocka_unit_test(test_errors_name_their_line)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
