#include "nomad/options.h"
#include "unit.h"

static struct options *parse(const char *text, struct error *err)
{
    AUTO_JSON json_t *values = json_loads(text, JSON_DECODE_ANY, NULL);
    assert_non_null(values);
    return options_from_json(values, err);
}

static void test_unset_keys_have_their_defaults(void **state)
{
    (void)state;
    struct options *options = parse("{\"enabled\": null, \"shared_gpu_ids\": null}", NULL);
    assert_true(options->enabled);
    assert_false(options->publish_id_lists);
    assert_int_equal(options->fingerprint_period_ms, 60000);
    assert_int_equal(options->grouping, GROUPING_POOLED);
    assert_int_equal(options->shared_ids.count, 0);
    options_free(options);
}

static void test_periods_are_read_as_go_reads_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t ms; /* -1 if it is refused */
    } cases[] = {
        {"1m", 60000},
        {"500ms", 500},
        {"1.5h", 5400000},
        {"30s1m", 90000},
        {".5s", 500},
        {"+5s", 5000},
        {"250000us", 250},
        {"0", PERIOD_MIN_MS},
        {"1ns", PERIOD_MIN_MS},
        {"", -1},
        {"5", -1},
        {"s", -1},
        {"-1s", -1},
        {"1d", -1},
        {"1e3s", -1},
        {"0x1s", -1},
        {"1m 1s", -1},
        {"infs", -1},
        {"1.2.3s", -1},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_JSON json_t *values = json_pack("{s:s}", "fingerprint_period", cases[i].text);
        struct options *options = options_from_json(values, NULL);
        if ((options ? options->fingerprint_period_ms : -1) != cases[i].ms)
            fail_msg("'%s'", cases[i].text);
        options_free(options);
    }
}

static void test_errors_name_the_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "not a map"},
        {"{\"mps\": null}", "unknown key 'mps'"},
        {"{\"enabled\": \"yes\"}", "enabled: expected true or false"},
        {"{\"grouping\": 1}", "grouping: expected a string"},
        {"{\"ignored_gpu_ids\": [null]}", "ignored_gpu_ids: expected a list"},
        {"{\"shared_gpu_ids\": \"GPU-a\"}", "shared_gpu_ids: expected a list"},
        {"{\"shared_gpu_ids\": [\"0\"]}", "shared_gpu_ids: '0' is not a UUID"},
        {"{\"shares_per_gpu\": 2.5}", "shares_per_gpu: expected a whole number"},
        {"{\"shares_per_gpu\": 33}", "from 2 to 32"},
        {"{\"state_dir\": \"state\"}", "state_dir: 'state' is not an absolute path"},
        {"{\"shared_gpu_ids\": [\"GPU-a\"], \"ignored_gpu_ids\": [\"GPU-a\"]}", "GPU-a is in both"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = {0};
        assert_null(parse(cases[i][0], &err));
        assert_contains(err.text, cases[i][1]);
    }
}

static void test_only_a_whole_msgpack_map_is_taken(void **state)
{
    (void)state;
    static const char packed[] = "\x83\xa7"
                                 "enabled\xc2\xae"
                                 "shared_gpu_ids\x91\xa5"
                                 "GPU-a\xae"
                                 "shares_per_gpu\x04";
    for (size_t length = 1; length <= sizeof packed; length++) {
        struct options *options = options_from_msgpack(packed, length, NULL);
        assert_int_equal(options != NULL, length == sizeof packed - 1);
        if (!options)
            continue;
        assert_false(options->enabled);
        assert_string_equal(options->shared_ids.items[0], "GPU-a");
        assert_int_equal(options->shares_per_gpu, 4);
        options_free(options);
    }
    char nested[1000];
    memset(nested, 0x91, sizeof nested);
    assert_null(options_from_msgpack(nested, sizeof nested, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unset_keys_have_their_defaults),
        cmocka_unit_test(test_periods_are_read_as_go_reads_them),
        cmocka_unit_test(test_errors_name_the_key),
        cmocka_unit_test(test_only_a_whole_msgpack_map_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
