/* Each term of `auto`, mostly in a case where binpack chooses otherwise. */
#include "fixture.h"
#include "unit.h"

static void teach(struct rig *rig, int times, struct wish wish)
{
    AUTO_REQUEST struct request *request = wish_request(wish);
    rig_pool(rig);
    while (times-- > 0)
        workload_observe(rig->workload, request);
}

static void assert_choices(struct rig *rig, struct wish wish, const char *by_binpack,
                           const char *by_auto)
{
    wish.policy = POLICY_BINPACK;
    assert_string_equal(rig_run(rig, wish), by_binpack);
    pool_release(rig->pool, &rig->grant, rig->holders.items[rig->holders.count - 1]);
    wish.policy = POLICY_AUTO;
    assert_string_equal(rig_run(rig, wish), by_auto);
}

static void test_keeps_a_gap_that_a_common_share_fills(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    RUN(rig, .pins = "0", .percent = 60);
    RUN(rig, .pins = "1", .percent = 45);
    teach(&rig, 200, (struct wish){.percent = 40});
    assert_choices(&rig, (struct wish){.percent = 10}, "a0", "a1");
}

static void test_follows_a_workload_that_changes(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    RUN(rig, .pins = "0", .percent = 60);
    RUN(rig, .pins = "1", .percent = 45);
    for (int i = 0; i < 200000; i += 1000)
        teach(&rig, 1000, (struct wish){.percent = 47 + i / 1000 % 50});
    teach(&rig, 30000, (struct wish){.percent = 40});
    assert_choices(&rig, (struct wish){.percent = 10}, "a0", "a1");
}

static void test_pairs_memory_with_compute(void **state)
{
    (void)state;
    const struct wish server = {.percent = 40, .compute_percent = 10};
    const struct wish batch = {.percent = 10, .compute_percent = 40};
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    RUN(rig, .pins = "0", .percent = 55, .compute_percent = 10);
    RUN(rig, .pins = "1", .percent = 10, .compute_percent = 70);
    teach(&rig, 100, server);
    teach(&rig, 100, batch);
    assert_choices(&rig, server, "a0", "a1");
}

static void test_strands_no_card_without_cpus_or_ram(void **state)
{
    (void)state;
    const struct wish wishes[] = {{.cpus = 8}, {.ram_mib = 65536}};
    for (size_t i = 0; i < ARRAY_LEN(wishes); i++) {
        AUTO_RIG struct rig rig = {0};
        rig_cards(&rig, 2, A5000);
        rig.nodes[0]->cpu_milli = 16000;
        rig.nodes[0]->ram_mib = 131072;
        rig_node(&rig)->cpu_milli = 64000;
        rig_cards(&rig, 3, A5000);
        rig.nodes[1]->ram_mib = 524288;
        teach(&rig, 100, wishes[i]);
        struct wish greedy = {.cpus = 2 * wishes[i].cpus, .ram_mib = 2 * wishes[i].ram_mib};
        assert_choices(&rig, greedy, "a0", "b0");
    }
}

static void test_spares_a_model_that_others_need(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, A10);
    rig_node(&rig);
    rig_cards(&rig, 4, A5000);
    teach(&rig, 100, (struct wish){.models = "a10"});
    assert_choices(&rig, (struct wish){0}, "a0", "b0");
}

static void test_keeps_room_for_a_gang(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 4, A5000);
    rig_node(&rig);
    rig_cards(&rig, 5, A5000);
    teach(&rig, 100, (struct wish){.gpus = 4});
    assert_choices(&rig, (struct wish){0}, "a0", "b0");
}

static void test_keeps_hosts_whole_before_any_gang_has_come(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    for (int i = 0; i < 6; i++) {
        rig_node(&rig)->cpu_milli = 96000;
        rig_cards(&rig, 8, A5000);
    }
    for (int i = 0; i < 16; i++)
        RUN(rig, .cpus = 9 + i % 4);
    RUN(rig, .gpus = 8, .tasks = 4);
    assert_int_equal(rig.grant.gpu_count, 32);
}

static void test_keeps_a_linked_pair_whole(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    rig_nvlink(&rig, 0, 1);
    rig_node(&rig);
    rig_cards(&rig, 4, A5000);
    RUN(rig, .pins = "3");
    assert_choices(&rig, (struct wish){0}, "a0", "b0");
}

static void test_a_small_pool_keeps_its_idle_cards(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    const int percents[] = {10, 10, 35, 25, 20};
    for (size_t i = 0; i < ARRAY_LEN(percents); i++)
        assert_string_equal(RUN(rig, .percent = percents[i]), "a0");
}

static void test_knowing_nothing_it_takes_the_least_valuable(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, H100);
    rig_node(&rig);
    rig_cards(&rig, 2, A5000);
    assert_string_equal(RUN(rig, 0), "b0");
    assert_string_equal(RUN(rig, .percent = 50), "b1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_keeps_a_gap_that_a_common_share_fills),
        cmocka_unit_test(test_follows_a_workload_that_changes),
        cmocka_unit_test(test_pairs_memory_with_compute),
        cmocka_unit_test(test_strands_no_card_without_cpus_or_ram),
        cmocka_unit_test(test_spares_a_model_that_others_need),
        cmocka_unit_test(test_keeps_room_for_a_gang),
        cmocka_unit_test(test_keeps_hosts_whole_before_any_gang_has_come),
        cmocka_unit_test(test_keeps_a_linked_pair_whole),
        cmocka_unit_test(test_a_small_pool_keeps_its_idle_cards),
        cmocka_unit_test(test_knowing_nothing_it_takes_the_least_valuable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
