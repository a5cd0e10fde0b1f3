#include "base/units.h"

#include "unit.h"

static void test_size_parse(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t mib; /* 0 for a refusal */
        bool in_gib;
    } cases[] = {
        {"24G", 24576, true},    {"24gb", 24576, true}, {"16Gi", 16384, true},
        {"16 GiB", 16384, true}, {"1.5G", 1536, true},  {"512M", 512, false},
        {"1K", 1, false},        {"2T", 2097152, true}, {"4096G", 4194304, true},
        {"16", 0, false},        {"0G", 0, false},      {"-1G", 0, false},
        {"G", 0, false},         {"1,5G", 0, false},    {"1GG", 0, false},
        {"1e3M", 0, false},      {"", 0, false},        {"99999999999999999999T", 0, false},
        {"1.0001G", 0, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct size size = {0};
        int rc = size_parse(cases[i].text, &size, NULL);
        if ((rc == 0) != (cases[i].mib != 0) || size.mib != cases[i].mib ||
            size.in_gib != cases[i].in_gib)
            fail_msg("'%s': rc %d, %lld MiB", cases[i].text, rc, (long long)size.mib);
    }
}

static void test_duration_parse(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t seconds;
    } cases[] = {
        {"90s", 90},
        {"2h30m", 9000},
        {"7D", 604800},
        {"1.5h", 5400},
        {"02:30:00", 9000},
        {"336:00:00", 1209600},
        {"1-00:00:01", 86401},
        {"0s", 0},
        {"90", -1},
        {"10:30", -1},
        {"30m2h", -1},
        {"1h1h", -1},
        {"h", -1},
        {"", -1},
        {"-1s", -1},
        {"1:2:3:4", -1},
        {"101y", -1},
        {"99999999999999999999d", -1},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t seconds = -1;
        int rc = duration_parse(cases[i].text, &seconds, NULL);
        if ((rc == 0) != (cases[i].seconds >= 0) || seconds != cases[i].seconds)
            fail_msg("'%s': rc %d, %lld s", cases[i].text, rc, (long long)seconds);
    }
}

static void test_labels(void **state)
{
    (void)state;
    assert_string_equal(duration_label(93784).text, "1d2h3m4s");
    assert_string_equal(duration_label(0).text, "0s");
    assert_string_equal(age_label(93784).text, "1d2h");
    assert_string_equal(age_label(3601).text, "1h");
    assert_string_equal(milli_label(10000).text, "10");
    assert_string_equal(milli_label(50).text, "0.05");
    assert_string_equal(milli_label(0).text, "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_size_parse),
                                       cmocka_unit_test(test_duration_parse),
                                       cmocka_unit_test(test_labels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
