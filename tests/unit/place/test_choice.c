/* Which of the cards and hosts that fit are taken. */
#include "fixture.h"
#include "unit.h"

static void test_pairs_stay_whole(void **state)
{
    (void)state;
    for (enum policy policy = POLICY_AUTO; policy <= POLICY_SPREAD; policy++) {
        AUTO_RIG struct rig rig = {0};
        rig_cards(&rig, 4, A5000);
        rig_nvlink(&rig, 0, 2);
        rig_nvlink(&rig, 1, 3);
        assert_says(RUN(rig, .gpus = 3, .nvlink = true), "never");
        assert_string_equal(RUN(rig, .policy = policy), "a0");
        assert_string_equal(RUN(rig, .policy = policy), "a2");
        assert_string_equal(RUN(rig, .gpus = 2, .nvlink = true, .policy = policy), "a1,3");
    }
}

static void test_a_linked_pair_beats_a_fuller_host(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    rig_node(&rig);
    rig_cards(&rig, 4, A5000);
    rig_nvlink(&rig, 1, 3);
    assert_string_equal(RUN(rig, .gpus = 2), "b1,3");
    assert_says(RUN(rig, .gpus = 2, .nvlink = true), "wait: needs 2 cards joined by NVLink");
}

static void test_like_whole_cards_come_first(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    struct gpu *sliced = rig_cards(&rig, 1, H100);
    rig_slice(sliced, "1g.10gb", 9984, 1);
    rig_slice(sliced, "1g.10gb", 9984, 2);
    rig_cards(&rig, 1, A10);
    rig_cards(&rig, 2, A100);
    assert_string_equal(RUN(rig, .gpus = 2), "a2,3");
    assert_string_equal(RUN(rig, .gpus = 2), "a0.0,0.1");
}

static void test_islands_of_a_large_node(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, NODE_MAX_GPUS, H100);
    for (size_t a = 0; a < NODE_MAX_GPUS; a++) {
        for (size_t b = a % 16; b < a; b += 16)
            rig_nvlink(&rig, a, b);
    }
    assert_string_equal(RUN(rig, .pins = "16"), "a16");
    assert_string_equal(RUN(rig, .gpus = 4), "a1,17,33,49");
    assert_string_equal(RUN(rig, .gpus = 3, .nvlink = true), "a0,32,48");
    assert_says(RUN(rig, .gpus = 5, .nvlink = true), "never");
    RUN(rig, .gpus = 32);
    assert_int_equal(rig.grant.gpu_count, 32);
}

static void test_binpack_and_spread(void **state)
{
    (void)state;
    static const char *const answers[][4] = {
        [POLICY_AUTO] = {"a0", "a0", "a0", "a1"},
        [POLICY_BINPACK] = {"a0", "a0", "a0", "a1"},
        [POLICY_SPREAD] = {"a0", "b0", "a1", "b1"},
    };
    for (enum policy policy = POLICY_AUTO; policy <= POLICY_SPREAD; policy++) {
        AUTO_RIG struct rig rig = {0};
        rig_cards(&rig, 2, A5000);
        rig_node(&rig);
        rig_cards(&rig, 2, A5000);
        for (size_t i = 0; i < ARRAY_LEN(answers[policy]); i++)
            assert_string_equal(RUN(rig, .percent = 30, .policy = policy), answers[policy][i]);
    }
}

static void test_arrangements(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    rig_node(&rig);
    rig_cards(&rig, 4, A5000);
    assert_says(RUN(rig, .tasks = 3, .arrangement = TASKS_ON_DISTINCT_HOSTS),
                "never: needs 3 hosts, each with 1 card, and only 2 have that");
    assert_says(RUN(rig, .tasks = 7, .percent = 1), "and there is room for only 6");
    assert_string_equal(RUN(rig, .tasks = 3, .arrangement = TASKS_ON_ONE_HOST), "b0 b1 b2");
    assert_says(RUN(rig, .tasks = 4), "wait: needs 4 tasks");
    assert_string_equal(RUN(rig, .tasks = 2, .arrangement = TASKS_ON_DISTINCT_HOSTS), "b3 a0");
    RUN(rig, .tasks = 64, .no_gpu = true, .cpus = 1);
    assert_int_equal(pool_free_cpu_milli(rig.pool, "a") + pool_free_cpu_milli(rig.pool, "b"), 0);
}

static void test_one_vendor_on_a_host(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, "AMD Radeon", 8192)->vendor = VENDOR_AMD;
    rig_cards(&rig, 2, A5000);
    assert_says(RUN(rig, .gpus = 3), "must be of one vendor");
    assert_string_equal(RUN(rig, .tasks = 2), "a1 a2");
}

static void test_same_model_holds_across_hosts(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, A10);
    rig_cards(&rig, 1, A100);
    rig_node(&rig);
    rig_cards(&rig, 1, A100);
    assert_string_equal(
        RUN(rig, .tasks = 2, .same_model = true, .arrangement = TASKS_ON_DISTINCT_HOSTS), "b0 a1");
}

static void test_groups_that_clash(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, A10);
    rig_cards(&rig, 2, A100);
    AUTO_REQUEST struct request *request = wish_request((struct wish){.where = "index < 2"});
    wish_add_group(request, (struct wish){.where = "index != 1", .cpus = 1});
    wish_add_group(request, (struct wish){.where = "index != 1", .cpus = 2});
    AUTO_REQUEST struct request *more = request_copy(request);
    wish_add_group(more, (struct wish){0});
    assert_says(rig_submit(&rig, more), "never: its 4 groups of tasks, with 4 cards in all");
    assert_string_equal(rig_submit(&rig, request), "a1 a0 a2");
    assert_int_equal(rig.grant.tasks[2].cpu_milli, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pairs_stay_whole),
        cmocka_unit_test(test_a_linked_pair_beats_a_fuller_host),
        cmocka_unit_test(test_like_whole_cards_come_first),
        cmocka_unit_test(test_islands_of_a_large_node),
        cmocka_unit_test(test_binpack_and_spread),
        cmocka_unit_test(test_arrangements),
        cmocka_unit_test(test_one_vendor_on_a_host),
        cmocka_unit_test(test_same_model_holds_across_hosts),
        cmocka_unit_test(test_groups_that_clash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
