#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "pbs/notation.h"
#include "unit.h"

#define BAD (-1)

struct row {
    const char *text;
    int64_t value;
};

static void expect(int (*parse)(const char *, int64_t *, struct error *), const struct row *rows,
                   size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t value = BAD;
        int result = parse(rows[i].text, &value, NULL);
        if (value != rows[i].value || (result < 0) != (rows[i].value == BAD))
            fail_msg("'%s': %" PRId64, rows[i].text, value);
    }
}

static void test_times(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"90", 90},
        {"10:30", 630},
        {"0:99:99", 6039},
        {"08:09:00", 29340},
        {"2:00:00:01", 172801},
        {"1.5", 2},
        {"1:00.25", 60},
        {"", BAD},
        {"1:", BAD},
        {"-5", BAD},
        {"1:2:3:4:5", BAD},
        {"1.", BAD},
        {"1-00:00:00", BAD},
        {"99999999999999999999", BAD},
        {"999999:0:0:0", BAD},
    };
    expect(batch_time_parse, rows, ARRAY_LEN(rows));
    assert_string_equal(batch_time_label(1209661).text, "336:01:01");
}

static void test_sizes(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"3815MB", 3815}, {"2gb", 2048}, {"2G", 2048},   {"1.5GiB", 1536},
        {"1tb", 1 << 20}, {"1025kb", 2}, {"1048577", 2}, {"1mw", 8},
        {"0b", 0},        {"", BAD},     {"gb", BAD},    {"-1gb", BAD},
        {"1e3", BAD},     {"1 gb", BAD}, {"1gbs", BAD},  {"99999999999tb", BAD},
    };
    expect(batch_size_parse, rows, ARRAY_LEN(rows));
}

static void test_dates(void **state)
{
    (void)state;
    static const struct {
        const char *text, *date;
    } cases[] = {
        {"1201", "2027-01-31 12:01:00"},
        {"1159.30", "2027-02-01 11:59:30"},
        {"151200", "2027-02-15 12:00:00"},
        {"301200", "2027-03-30 12:00:00"},
        {"01010000", "2028-01-01 00:00:00"},
        {"02290000", "2028-02-29 00:00:00"},
        {"2601010000", "2026-01-01 00:00:00"},
        {"210012312359.59", "2100-12-31 23:59:59"},
        {"2400", ""},
        {"1260", ""},
        {"930", ""},
        {"02300000", ""},
        {"13010000", ""},
        {"001200", ""},
        {"1200.6", ""},
        {"12:00", ""},
    };
    setenv("TZ", "UTC", true);
    tzset();
    time_t now = timegm(&(struct tm){.tm_year = 127, .tm_mday = 31, .tm_hour = 12});
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        time_t when;
        char date[32] = "";
        if (pbs_date_parse(cases[i].text, now, &when, NULL) == 0)
            strftime(date, sizeof date, "%F %T", gmtime(&when));
        if (!string_equal(date, cases[i].date))
            fail_msg("'%s': %s", cases[i].text, date);
    }
}

static void test_ids(void **state)
{
    (void)state;
    static const struct {
        const char *text, *ours;
    } cases[] = {
        {"12", "12"},     {"12.box", "12"},   {"12.BOX.lab.org@box", "12"},
        {"12[]", "12"},   {"12[].box", "12"}, {"12[0].box", "12.0"},
        {"12.3", "12.3"}, {"12.far", ""},     {"12@far", ""},
        {"12[", ""},      {"12[x]", ""},      {"12[1]2", ""},
        {"[1]", ""},      {"", ""},           {"box", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct job_id id;
        struct label got = pbs_id_parse(cases[i].text, "box.lab", &id, NULL) < 0
                               ? (struct label){""}
                               : job_id_label(id);
        if (!string_equal(got.text, cases[i].ours))
            fail_msg("'%s': '%s'", cases[i].text, got.text);
    }
    struct job_id id;
    assert_int_equal(pbs_id_parse("12.4090", "4090", &id, NULL), 0);
    assert_int_equal(id.index, NO_INDEX);
}

static void test_ranges(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int count; /* -1 if it is refused */
    } cases[] = {
        {"12[2-8:2].box@box", 4}, {"12[4,9]", 2}, {"12[4]", 0},     {"12[].a-b", -1}, {"12", 0},
        {"12[8-2]", -1},          {"12[2-", -1},  {"12[2-8]x", -1}, {"[2-8]", -1},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_RANGE struct pbs_range range = {0};
        int count = pbs_range_parse(cases[i].text, "box", &range, NULL) < 0 ? -1 : (int)range.count;
        if (count != cases[i].count ||
            (count > 0 && (!pbs_range_has(&range, 4) || pbs_range_has(&range, 5))))
            fail_msg("'%s': %d", cases[i].text, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_times), cmocka_unit_test(test_sizes),  cmocka_unit_test(test_dates),
        cmocka_unit_test(test_ids),   cmocka_unit_test(test_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
