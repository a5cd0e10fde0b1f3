#include "base/alloc.h"
#include "base/text.h"
#include "job/id.h"
#include "unit.h"

static void test_array_parse(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"1-3", "1 2 3 "},
        {"9, 0-4:2", "0 2 4 9 "},
        {"2147483647", "2147483647 "},
        {"3-1", NULL},
        {"1,1", NULL},
        {"", NULL},
        {"1-", NULL},
        {"1-4:0", NULL},
        {"0-100000", NULL},
        {"-1", NULL},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        size_t count = 0;
        AUTO_FREE int *members = array_parse(cases[i][0], &count, NULL);
        AUTO_TEXT struct text listed = {0};
        for (size_t j = 0; members && j < count; j++)
            text_addf(&listed, "%d ", members[j]);
        if (!string_equal(text_get(&listed), cases[i][1] ? cases[i][1] : ""))
            fail_msg("'%s' gave '%s'", cases[i][0], text_get(&listed));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_array_parse)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
