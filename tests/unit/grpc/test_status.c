#include "base/alloc.h"
#include "base/units.h"
#include "grpc/status.h"
#include "unit.h"

static void test_timeouts(void **state)
{
    (void)state;
    static const struct {
        const char *name, *value;
        int64_t ms;
    } cases[] = {
        {"the longest", "99999999H", INT64_C(99999999) * 3600000},
        {"minutes are upper case", "2M", 120000},
        {"milliseconds are lower case", "2m", 2},
        {"seconds", "30S", 30000},
        {"rounds up", "1001u", 2},
        {"never rounds to nothing", "1n", 1},
        {"already over", "0n", 0},
        {"nine digits", "100000000m", UNKNOWN},
        {"no unit", "5", UNKNOWN},
        {"no number", "S", UNKNOWN},
        {"unknown unit", "5s", UNKNOWN},
        {"negative", "-5S", UNKNOWN},
        {"trailing text", "5SS", UNKNOWN},
        {"empty", "", UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (grpc_timeout_parse_ms(cases[i].value) != cases[i].ms)
            fail_msg("%s", cases[i].name);
    }
}

static void test_texts_are_escaped_and_come_back(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", ""},
        {"two words", "two words"},
        {"50% of\na card", "50%25 of%0Aa card"},
        {" both ends ", "%20both ends%20"},
        {"\xc3\xa9\xff", "%C3%A9%FF"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *value = grpc_text_encode(cases[i][0]);
        AUTO_FREE char *text = grpc_text_decode(value);
        assert_string_equal(value, cases[i][1]);
        assert_string_equal(text, cases[i][0]);
    }
}

static void test_broken_escapes_are_kept(void **state)
{
    (void)state;
    static const char *const cases[] = {"%", "100%4", "%zz", "%00"};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = grpc_text_decode(cases[i]);
        assert_string_equal(text, cases[i]);
    }
}

static void test_only_known_codes_are_believed(void **state)
{
    (void)state;
    assert_int_equal(grpc_code_parse("0"), GRPC_OK);
    assert_int_equal(grpc_code_parse("14"), GRPC_UNAVAILABLE);
    assert_int_equal(grpc_code_parse("17"), GRPC_UNKNOWN);
    assert_int_equal(grpc_code_parse(""), GRPC_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_timeouts),
        cmocka_unit_test(test_texts_are_escaped_and_come_back),
        cmocka_unit_test(test_broken_escapes_are_kept),
        cmocka_unit_test(test_only_known_codes_are_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
