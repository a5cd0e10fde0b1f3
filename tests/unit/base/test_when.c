#include <stdlib.h>
#include <time.h>

#include "base/json.h"
#include "base/text.h"
#include "base/when.h"
#include "unit.h"

/* Wednesday 2027-03-24 12:00 in Berlin, four days before the clocks go forward. */
#define NOW_MS INT64_C(1805886000000)

static void test_when_parse(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum when_direction direction;
        const char *utc; /* or NULL if it is refused */
    } cases[] = {
        {"now", WHEN_FUTURE, "2027-03-24T11:00:00"},
        {"14:00", WHEN_FUTURE, "2027-03-24T13:00:00"},
        {"14:00", WHEN_PAST, "2027-03-23T13:00:00"},
        {"9:05:30", WHEN_FUTURE, "2027-03-25T08:05:30"},
        {"fri 14:00", WHEN_FUTURE, "2027-03-26T13:00:00"},
        {"Monday 14:00", WHEN_FUTURE, "2027-03-29T12:00:00"},
        {"wed 11:00", WHEN_FUTURE, "2027-03-31T09:00:00"},
        {"mon", WHEN_PAST, "2027-03-21T23:00:00"},
        {"2027-01-08", WHEN_FUTURE, "2027-01-07T23:00:00"},
        {"2027-07-08 14:00", WHEN_FUTURE, "2027-07-08T12:00:00"},
        {"2027-01-08T14:00:00.250Z", WHEN_PAST, "2027-01-08T14:00:00"},
        {"2027-01-08T00:30:00-05:30", WHEN_PAST, "2027-01-08T06:00:00"},
        {"2027-03-28 01:59", WHEN_FUTURE, "2027-03-28T00:59:00"},
        {"2027-03-28 02:30", WHEN_FUTURE, NULL},
        {"sun 02:30", WHEN_FUTURE, NULL},
        {"2027-03-28 03:00", WHEN_FUTURE, "2027-03-28T01:00:00"},
        {"2027-03-29", WHEN_FUTURE, "2027-03-28T22:00:00"},
        {"2027-10-31 01:59", WHEN_FUTURE, "2027-10-30T23:59:00"},
        {"2027-10-31 02:30", WHEN_FUTURE, NULL},
        {"2027-10-31T02:30+01:00", WHEN_FUTURE, "2027-10-31T01:30:00"},
        {"2027-10-31 03:00", WHEN_FUTURE, "2027-10-31T02:00:00"},
        {"+7d", WHEN_FUTURE, "2027-03-31T11:00:00"},
        {"+2h", WHEN_FUTURE, "2027-03-24T13:00:00"},
        {"2h", WHEN_PAST, "2027-03-24T09:00:00"},
        {"-1d", WHEN_PAST, "2027-03-23T11:00:00"},
        {"01/02/2027", WHEN_FUTURE, NULL},
        {"01-02-03", WHEN_FUTURE, NULL},
        {"2027-02-30", WHEN_FUTURE, NULL},
        {"25:00", WHEN_FUTURE, NULL},
        {"14:00 pm", WHEN_FUTURE, NULL},
        {"14", WHEN_FUTURE, NULL},
        {"", WHEN_FUTURE, NULL},
    };
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t time_ms = -1;
        bool read = when_parse(cases[i].text, NOW_MS, cases[i].direction, &time_ms, NULL) == 0;
        AUTO_JSON json_t *time = json_time(time_ms);
        const char *got = read ? json_string_value(time) : "a refusal";
        if (!string_starts(got, cases[i].utc ? cases[i].utc : "a refusal"))
            fail_msg("'%s' gave %s", cases[i].text, got);
    }
}

/* As in Chile, where the clocks go from 24:00 to 01:00. */
static void test_a_day_that_has_no_midnight_begins_at_its_first_moment(void **state)
{
    (void)state;
    setenv("TZ", "<-04>4<-03>,M9.1.6/24,M4.1.6/24", true);
    tzset();
    int64_t time_ms = 0;
    assert_int_equal(when_parse("2027-09-05", NOW_MS, WHEN_FUTURE, &time_ms, NULL), 0);
    AUTO_JSON json_t *time = json_time(time_ms);
    assert_string_equal(json_string_value(time), "2027-09-05T04:00:00.000Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_when_parse),
        cmocka_unit_test(test_a_day_that_has_no_midnight_begins_at_its_first_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
