/* Which cards a request may have, and the words for those that it may not. */
#include "base/alloc.h"
#include "fixture.h"
#include "unit.h"

static void test_flags_choose_among_unlike_cards(void **state)
{
    (void)state;
    const struct {
        const char *name;
        struct wish wish;
        const char *answer;
    } cases[] = {
        {"plain takes the least valuable", {0}, "a2"},
        {"sold size counts in G", {.vram = GIB(24)}, "a2"},
        {"and not in M", {.vram = MIB(24576)}, "a1"},
        {"beyond the sold size", {.vram = GIB(25)}, "a1"},
        {"too big",
         {.vram = GIB(82)},
         "GPU 0 (NVIDIA H100 80GB HBM3): has 81559 MiB, less than the 83968 MiB asked for"},
        {"a100 by a whole word", {.models = "a100"}, "a1"},
        {"a10 is not an A100", {.models = "a10", .vram = GIB(40)}, "is not of the model 'a10'"},
        {"alternatives", {.models = "v100,h100 hbm3"}, "a0"},
        {"no word at all", {.models = "-"}, "never"},
        {"unlike cards", {.gpus = 2}, "a2,3"},
        {"same model", {.gpus = 2, .same_model = true}, "different models (--same-model)"},
        {"too many", {.gpus = 5}, "never: needs 5 cards, and a has only 4"},
        {"pins", {.pins = "3,GPU-a000-0"}, "a0,3"},
        {"pin by a bare prefix", {.pins = "A001"}, "a1"},
        {"ambiguous pin", {.pins = "GPU-a0"}, "ambiguous: it begins both GPU-a000-0 and"},
        {"unknown pin", {.pins = "7"}, "--pin 7 names no card on a, which has 4"},
        {"repeated pin", {.pins = "1,a001"}, "names GPU 1 twice, as 1 and a001"},
        {"masked pin", {.pins = "1", .mask = "GPU-a000-0"}, "hidden by the caller's mask"},
        {"mask", {.mask = "GPU-a000-0,GPU-a001-0"}, "a1"},
        {"where", {.where = "memory > 40G"}, "a0"},
        {"where fails", {.where = "index > 8"}, "fails 'index > 8': its index is 3"},
        {"prefer", {.prefer = "name regexp H100"}, "a0"},
        {"avoid", {.prefer = "memory <= 24G", .weight = -10}, "a1"},
        {"vendor", {.vendor = "amd"}, "its vendor is nvidia, not amd"},
        {"no links", {.gpus = 2, .nvlink = true}, "too few of them are linked"},
        {"no slices", {.mig = "1g.10gb"}, "is not a MIG slice of profile 1g.10gb"},
        {"CPUs", {.cpus = 33}, "never: needs 33 CPUs, and a has 32"},
        {"RAM", {.ram_mib = 262145}, "needs 262145 MiB of RAM, and a has 262144 MiB"},
        {"unknown host", {.host = "z"}, "no host named 'z'"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_RIG struct rig rig = {0};
        rig_cards(&rig, 1, H100);
        rig_cards(&rig, 1, A100);
        rig_cards(&rig, 1, A10);
        rig_cards(&rig, 1, A5000);
        const char *answer = rig_run(&rig, cases[i].wish);
        bool cards = strlen(cases[i].answer) < 5;
        if (cards ? !string_equal(answer, cases[i].answer) : !strstr(answer, cases[i].answer))
            fail_msg("%s: %s", cases[i].name, answer);
    }
}

static void test_shares_add_up(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, H100);
    assert_string_equal(RUN(rig, .percent = 50, .compute_percent = 70), "a0");
    assert_int_equal(rig.grant.gpus[0].share_mib, 40779);
    assert_says(RUN(rig, .compute_percent = 40), "has 30% of its compute free, less than the 40%");
    assert_says(RUN(rig, .share = GIB(40)), "has 40780 MiB free, less than the 40960 MiB");
    assert_says(RUN(rig, 0), "shared by job 1");
    assert_string_equal(RUN(rig, .percent = 50), "a0");
    pool_release(rig.pool, &rig.grant, "job 2");
    assert_string_equal(RUN(rig, .share = MIB(40780)), "a0");
    assert_int_equal(rig.grant.gpus[0].memory_milli, 501);
}

static void test_outsiders(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, A5000);
    pool_set_outsiders(rig_pool(&rig), "a", "GPU-a000-0", 18432, "pid 42 (python)");
    assert_says(RUN(rig, 0), "by pid 42 (python); --ignore-outsiders");
    assert_says(RUN(rig, .share = GIB(24)), "by pid 42 (python); --ignore-outsiders");
    assert_says(RUN(rig, .share = GIB(6)), "has 6132 MiB free, less than the 6144 MiB");
    assert_string_equal(RUN(rig, .share = GIB(5)), "a0");
    assert_string_equal(RUN(rig, .share = GIB(10), .ignore_outsiders = true), "a0");
}

static void test_a_display_server_blocks_nothing(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, A5000);
    pool_set_outsiders(rig_pool(&rig), "a", "GPU-a000-0", 8, NULL);
    assert_string_equal(RUN(rig, .share = GIB(24)), "a0");
    assert_int_equal(rig.grant.gpus[0].share_mib, 24564);
    pool_release(rig.pool, &rig.grant, "job 1");
    assert_string_equal(RUN(rig, .percent = 50), "a0");
    assert_says(RUN(rig, .share = MIB(12282)), "with 8 MiB used outside gpulot");
    assert_string_equal(RUN(rig, .percent = 50), "a0");
}

static void test_modes(void **state)
{
    (void)state;
    const enum compute_mode plain = COMPUTE_MODE_DEFAULT, one = COMPUTE_MODE_EXCLUSIVE_PROCESS,
                            none = COMPUTE_MODE_PROHIBITED;
    const struct {
        enum compute_mode resting;
        bool root, locked;
        struct wish wish;
        const char *answer;
    } cases[] = {
        {one, false, false, {0}, "a0"},
        {one, false, false, {.mode = one}, "a0"},
        {one, false, false, {.mode = plain}, "needs root"},
        {one, true, false, {.mode = plain, .percent = 10}, "a0"},
        {one, true, true, {.mode = plain}, "not default, and it was refused"},
        {one, true, false, {.percent = 10}, "--compute-mode default would change it"},
        {one, false, false, {.max_tenants = 2}, "but setting a compute mode needs root"},
        {none, true, false, {0}, "prohibited, which admits no process"},
        {none, true, false, {.mode = one}, "a0"},
        {COMPUTE_MODE_UNKNOWN, false, false, {.percent = 10, .mode = plain}, "a0"},
        {COMPUTE_MODE_UNKNOWN, true, false, {.mode = one}, "no compute mode to set"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_RIG struct rig rig = {0};
        rig_cards(&rig, 1, A5000)->compute_mode = cases[i].resting;
        rig.nodes[0]->may_set_modes = cases[i].root;
        if (cases[i].locked)
            pool_lock_mode(rig_pool(&rig), "a", "GPU-a000-0", "it was refused");
        assert_says(rig_run(&rig, cases[i].wish), cases[i].answer);
    }
}

static void test_cards_in_the_mode_come_first(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 3, A5000)[1].compute_mode = COMPUTE_MODE_EXCLUSIVE_PROCESS;
    rig.nodes[0]->may_set_modes = true;
    assert_string_equal(RUN(rig, .mode = COMPUTE_MODE_EXCLUSIVE_PROCESS), "a1");
}

static void test_slices(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    struct gpu *gpus = rig_cards(&rig, 2, H100);
    rig.nodes[0]->may_set_modes = true;
    rig_slice(&gpus[0], "1c.3g.40gb", 40192, 2);
    rig_slice(&gpus[0], "2c.3g.40gb", 40192, 2);
    rig_slice(&gpus[0], "1g.10gb", 9984, 9);
    gpus[1].mig_mode = MIG_ENABLED;
    assert_says(RUN(rig, .vram = GIB(80)), "GPU 1 (NVIDIA H100 80GB HBM3): has MIG on and no");
    assert_says(RUN(rig, .gpus = 3), "share one GPU instance's memory");
    assert_says(RUN(rig, .pins = "0"), "has MIG on: add --mig");
    assert_says(RUN(rig, .mode = COMPUTE_MODE_EXCLUSIVE_PROCESS), "slice's mode cannot be set");
    assert_string_equal(RUN(rig, .vram = GIB(10)), "a0.2");
    assert_string_equal(RUN(rig, .pins = "0", .mig = "2c.3g.40gb", .share = GIB(30)), "a0.1");
    assert_string_equal(rig.grant.gpus[0].card_uuid, "GPU-a000-0");
    assert_says(RUN(rig, .pins = "MIG-a000-0", .share = GIB(10)), "has 9472 MiB free");
    assert_says(RUN(rig, 0), "slices share their memory");
    assert_string_equal(RUN(rig, .pins = "MIG-a000-0", .share = GIB(9)), "a0.0");
}

static void test_unified_memory_is_counted_once(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, "NVIDIA GB10", UNKNOWN)->unified_memory = true;
    rig.nodes[0]->ram_mib = 122880;
    assert_says(RUN(rig, .share = GIB(100), .ram_mib = 40960), "never");
    assert_string_equal(RUN(rig, .share = GIB(40), .ram_mib = 40960), "a0");
    assert_int_equal(pool_free_ram_mib(rig.pool, "a"), 40960);
    assert_says(RUN(rig, .share = GIB(41)), "of which 40960 MiB is free");
    assert_says(RUN(rig, .no_gpu = true, .ram_mib = 40961), "has 40960 MiB free");
}

static void test_unknown_size_is_not_zero(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, "Mystery", UNKNOWN);
    assert_says(RUN(rig, .vram = MIB(1)), "its memory size is unknown");
    assert_says(RUN(rig, .share = MIB(1)), "its memory size is unknown");
    assert_string_equal(RUN(rig, 0), "a0");
    assert_string_equal(RUN(rig, .percent = 60), "a1");
    assert_int_equal(rig.grant.gpus[0].share_mib, UNKNOWN);
    assert_says(RUN(rig, .percent = 41), "has 40% free, less than the 41% asked for");
}

static void test_sick_cards_and_drivers(void **state)
{
    (void)state;
    AUTO_RIG struct rig lost = {0}, down = {0}, absent = {0};
    rig_cards(&lost, 2, A5000)->health = HEALTH_LOST;
    assert_says(RUN(lost, .gpus = 2), "never: needs 2 cards, and 1 of the 2 on a suits\n  GPU 0");

    rig_cards(&down, 1, A5000)->health = HEALTH_UNHEALTHY;
    down.nodes[0]->driver_state = DRIVER_HUNG;
    STRING_COPY(down.nodes[0]->driver_problem, "NVML did not answer");
    assert_says(RUN(down, 0), "waits for its driver: NVML did not answer");
    assert_says(RUN(down, .gpus = 2), "never");

    rig_node(&absent)->driver_state = DRIVER_ABSENT;
    STRING_COPY(absent.nodes[0]->driver_problem, "no driver");
    assert_string_equal(RUN(absent, 0), "never: needs 1 card, and a has no GPU: no driver");
    assert_string_equal(RUN(absent, .no_gpu = true), "a");
}

static void test_tenants_join_only_when_no_card_is_free(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 3, A5000);
    assert_string_equal(RUN(rig, 0), "a0");
    assert_string_equal(RUN(rig, .max_tenants = 2), "a1");
    assert_string_equal(RUN(rig, .max_tenants = 3), "a2");
    assert_string_equal(RUN(rig, .max_tenants = 3, .gpus = 2), "a1,2");
    assert_says(RUN(rig, .max_tenants = 2), "GPU 2 (NVIDIA RTX A5000): held by job 3, job 4");
    assert_string_equal(RUN(rig, .max_tenants = 3), "a2");
}

static void test_confined_to_a_share(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 2, A5000);
    assert_string_equal(RUN(rig, .pins = "1", .share = GIB(10), .cpus = 4), "a1");
    pool_release(rig.pool, &rig.grant, "job 1");
    pool_confine(rig.pool, &rig.grant);
    assert_says(RUN(rig, .gpus = 2), "is not one of the enclosing job's cards");
    assert_says(RUN(rig, .share = GIB(11)), "the enclosing job has 10240 MiB of it");
    assert_says(RUN(rig, .cpus = 5), "never: needs 5 CPUs, and a has 4");
    assert_string_equal(RUN(rig, 0), "a1");
    assert_false(rig.grant.gpus[0].whole);
    assert_int_equal(rig.grant.gpus[0].share_mib, 10240);
    assert_says(RUN(rig, .share = GIB(1)), "wait");
}

static void test_verdicts_and_choice(void **state)
{
    (void)state;
    AUTO_RIG struct rig rig = {0};
    rig_cards(&rig, 1, A10);
    rig_cards(&rig, 2, A100);
    rig_cards(&rig, 1, H100);
    pool_withhold(rig_pool(&rig), "a", "GPU-a001-0", "reserved for job 7");
    AUTO_POOL struct pool *copy = pool_copy(rig.pool);
    AUTO_REQUEST struct request *request = wish_request((struct wish){.vram = GIB(40)});
    size_t count = 0;
    AUTO_FREE struct verdict *verdicts = place_verdicts(copy, request, &count);
    assert_int_equal(count, 4);
    assert_int_equal(verdicts[0].fit, UNIT_UNSUITED);
    assert_int_equal(verdicts[1].fit, UNIT_BUSY);
    assert_string_equal(verdicts[1].words, "reserved for job 7");
    assert_int_equal(verdicts[2].fit, UNIT_FITS);
    assert_string_equal(verdicts[0].label, "GPU 0 (NVIDIA A10)");

    AUTO_TEXT struct text why = {0};
    assert_string_equal(rig_submit(&rig, request), "a2");
    place_explain_choice(copy, request, &rig.grant, &why);
    assert_string_equal(text_get(&why), "policy auto chose 1 of the 2 cards that fit on a; leaves "
                                        "more valuable cards free");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_flags_choose_among_unlike_cards),
        cmocka_unit_test(test_shares_add_up),
        cmocka_unit_test(test_outsiders),
        cmocka_unit_test(test_a_display_server_blocks_nothing),
        cmocka_unit_test(test_modes),
        cmocka_unit_test(test_cards_in_the_mode_come_first),
        cmocka_unit_test(test_slices),
        cmocka_unit_test(test_unified_memory_is_counted_once),
        cmocka_unit_test(test_unknown_size_is_not_zero),
        cmocka_unit_test(test_sick_cards_and_drivers),
        cmocka_unit_test(test_tenants_join_only_when_no_card_is_free),
        cmocka_unit_test(test_confined_to_a_share),
        cmocka_unit_test(test_verdicts_and_choice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
