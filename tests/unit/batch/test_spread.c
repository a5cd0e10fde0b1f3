#include <inttypes.h>

#include "base/alloc.h"
#include "batch/spread.h"
#include "unit.h"

static const struct batch_capacity hosts[] = {
    {"small", false, 8, 2, 16384}, {"large", false, 32, 8, 65536}, {"middle", false, 16, 4, 32768}};

/* Each chunk as COUNTxTASKS/GPUS/CPUS. */
static void expect(struct batch_demand demand, const char *expected)
{
    AUTO_RESOURCES struct batch_resources resources = {.demand = demand};
    AUTO_DIAGNOSTICS struct batch_diagnostics diags = {0};
    batch_chunk_add(&resources, 1);
    assert_int_equal(batch_spread(&resources, hosts, ARRAY_LEN(hosts), &diags), 0);
    AUTO_TEXT struct text seen = {0};
    for (const struct batch_chunk *chunk = resources.chunks;
         chunk < resources.chunks + resources.chunk_count; chunk++)
        text_addf(&seen, "%s%" PRId64 "x%" PRId64 "/%" PRId64 "/%" PRId64, seen.length ? " " : "",
                  chunk->count, chunk->slots, chunk->gpus, chunk->cpus);
    assert_string_equal(seen.data, expected);
}

static void test_a_job_takes_the_fewest_hosts(void **state)
{
    (void)state;
    expect((struct batch_demand){1, 8, .tasks = 8, .gpus_per_task = 1}, "1x8/8/8");
    expect((struct batch_demand){1, 14, .gpus = 14}, "1x1/8/1 1x1/4/1 1x1/2/1");
    expect((struct batch_demand){1, 5, .tasks = 5, .cpus_per_task = 8}, "1x3/0/24 1x2/0/16");
    expect((struct batch_demand){1, 6, .tasks = 6, .ram_per_cpu_mib = 16384}, "1x4/0/4 1x2/0/2");
}

static void test_parts_are_as_even_as_the_hosts_allow(void **state)
{
    (void)state;
    expect((struct batch_demand){2, 2, .gpus = 8}, "2x1/4/1");
    expect((struct batch_demand){2, 2, .gpus = 11}, "1x1/7/1 1x1/4/1");
    expect((struct batch_demand){3, 3, .tasks = 4, .gpus_per_host = 1}, "1x2/1/2 2x1/1/1");
}

static void test_dealing_gives_the_total_within_the_caps(void **state)
{
    (void)state;
    static const int64_t caps[] = {3, 1, 7};
    for (int64_t total = 0; total <= 12; total++) {
        int64_t shares[ARRAY_LEN(caps)] = {0};
        bool dealt = batch_deal(total, caps, ARRAY_LEN(caps), shares);
        assert_int_equal(dealt, total >= 3 && total <= 11);
        assert_int_equal(shares[0] + shares[1] + shares[2], dealt ? total : 0);
        for (size_t i = 0; dealt && i < ARRAY_LEN(caps); i++)
            assert_in_range(shares[i], 1, caps[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_job_takes_the_fewest_hosts),
        cmocka_unit_test(test_parts_are_as_even_as_the_hosts_allow),
        cmocka_unit_test(test_dealing_gives_the_total_within_the_caps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
