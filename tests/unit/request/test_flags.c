#include "request/flags.h"

#include "base/alloc.h"
#include "request/request_json.h"
#include "unit.h"

static const struct flag every_flag[] = {
    {"gpus", "2"},
    {"nodes", "3"},
    {"vram", "24G"},
    {"share", "12.5%"},
    {"compute-share", "30%"},
    {"model", "a100, h100"},
    {"pin", "0"},
    {"pin", "GPU-ab"},
    {"mig", "1g.10gb"},
    {"vendor", "NVIDIA"},
    {"same-model", NULL},
    {"nvlink", NULL},
    {"where", "minor != 3"},
    {"prefer", "index = 1"},
    {"weight", "-7"},
    {"cpus", "2.5"},
    {"ram", "1000M"},
    {"compute-mode", "default"},
    {"ignore-outsiders", NULL},
    {"policy", "spread"},
    {"time", "02:30:00"},
};

static void test_no_flag_is_dropped_on_the_way_to_the_store(void **state)
{
    (void)state;
    AUTO_REQUEST struct request *request = request_new();
    assert_int_equal(request_apply_flags(request, every_flag, ARRAY_LEN(every_flag), NULL), 0);
    AUTO_REQUEST struct request *copy = request_copy(request);
    AUTO_JSON json_t *json = request_to_json(copy);
    AUTO_REQUEST struct request *stored = request_from_json(json, NULL);
    assert_non_null(stored);
    AUTO_TEXT struct text flags = {0};
    request_describe(stored, &flags);
    assert_string_equal(
        text_get(&flags),
        "--gpus 2 --nodes 3 --vram 24G --share 12.5% --compute-share 30% "
        "--model a100,h100 --pin 0,GPU-ab --mig 1g.10gb --vendor nvidia --same-model "
        "--nvlink --where 'minor != 3' --prefer 'index = 1' --weight -7 --cpus 2.5 "
        "--ram 1000M --compute-mode default --ignore-outsiders --policy spread --time 2h30m");
}

static void test_later_flags_replace_a_stored_request_s(void **state)
{
    (void)state;
    static const struct flag first[] = {
        {"model", "a100"}, {"share", "10G"}, {"where", "index = 0"}};
    static const struct flag later[] = {
        {"model", "h100"}, {"share", "50%"}, {"where", "index = 1"}};
    AUTO_REQUEST struct request *request = request_new();
    assert_int_equal(request_apply_flags(request, first, ARRAY_LEN(first), NULL), 0);
    assert_int_equal(request_apply_flags(request, later, ARRAY_LEN(later), NULL), 0);
    AUTO_TEXT struct text flags = {0};
    request_describe(request, &flags);
    assert_string_equal(text_get(&flags), "--gpus 1 --share 50% --model h100 --where 'index = 1'");
}

#define GROUP "\"count\": 1, \"arrangement\": \"anywhere\""

static void test_json_is_not_trusted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "groups of tasks"},
        {"{\"groups\": [{" GROUP ", \"gpus\": -1}]}", "'gpus'"},
        {"{\"groups\": [{" GROUP ", \"gpus\": \"1\"}]}", "'gpus'"},
        {"{\"groups\": [{" GROUP ", \"gpus\": 1, \"teleport\": true}]}", "does not know"},
        {"{\"groups\": [{" GROUP ", \"gpus\": 1}], \"mode\": \"prohibited\"}", "'mode'"},
        {"{\"groups\": [{" GROUP ", \"gpus\": 1, \"pins\": [0]}]}", "'pins'"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err = {0};
        AUTO_JSON json_t *json = json_loads(cases[i][0], 0, NULL);
        assert_null(request_from_json(json, &err));
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_flag_is_dropped_on_the_way_to_the_store),
        cmocka_unit_test(test_later_flags_replace_a_stored_request_s),
        cmocka_unit_test(test_json_is_not_trusted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
