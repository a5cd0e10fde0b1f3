#include <inttypes.h>

#include "base/alloc.h"
#include "slurm/hostlist.h"
#include "slurm/notation.h"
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
        if ((parse(rows[i].text, &value, NULL) < 0) != (rows[i].value == BAD) ||
            value != rows[i].value)
            fail_msg("'%s': %" PRId64, rows[i].text, value);
    }
}

static void test_times(void **state)
{
    (void)state;
    static const struct row rows[] = {{"90", 5400},
                                      {"10:30", 660},
                                      {"1:00:00", 3600},
                                      {"2-3", 183600},
                                      {"2-3:04", 183840},
                                      {"1-00:00:01", 86460},
                                      {"100:00:00", 360000},
                                      {"0", 0},
                                      {"UNLIMITED", 0},
                                      {"1h", BAD},
                                      {"1:00:00:00", BAD},
                                      {"1-2-3", BAD},
                                      {"", BAD},
                                      {"99999999999999999999", BAD}};
    expect(slurm_time_parse, rows, ARRAY_LEN(rows));
    assert_string_equal(slurm_time_label(183840).text, "2-03:04:00");
    assert_string_equal(slurm_brief_time_label(65).text, "1:05");
}

static void test_sizes(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"4000", 4000}, {"32G", 32768}, {"64gb", 65536}, {"1T", 1048576}, {"1025K", 2},
        {"0", 0},       {"1.5G", BAD},  {"G", BAD},      {"-1", BAD},     {"99999999999999T", BAD}};
    expect(slurm_size_parse, rows, ARRAY_LEN(rows));
}

static void test_a_member_s_number_names_that_member(void **state)
{
    (void)state;
    static const struct job_id ids[] = {{12, NO_INDEX}, {12, 0}, {12, 3}, {15, 0}, {999, 99999}};
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        struct job_id read;
        assert_int_equal(slurm_id_parse(integer_label(slurm_id_number(ids[i])).text, &read, NULL),
                         0);
        assert_true(job_id_equal(read, ids[i]));
    }
}

static void test_host_lists(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"node[01-03,07],login", "node01 node02 node03 node07 login", "node[01-03,07],login"},
        {"n[8-11]", "n8 n9 n10 n11", "n[8-11]"},
        {"n1 n2,n4", "n1 n2 n4", "n[1-2,4]"},
        {"r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2", "r1n[1-2],r2n[1-2]"},
        {"n09,n10,n011", "n09 n10 n011", "n[09-10,011]"},
        {"n[2-1]"},
        {"n[1"},
        {"n1]"},
        {"n[a]"},
        {"n[]"}};
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        AUTO_STRINGS struct strings hosts = {0};
        assert_int_equal(slurm_hostlist_expand(rows[i][0], &hosts, NULL), rows[i][1] ? 0 : -1);
        if (!rows[i][1])
            continue;
        AUTO_FREE char *names = strings_join(&hosts, " "), *list = slurm_hostlist_compress(&hosts);
        assert_string_equal(names, rows[i][1]);
        assert_string_equal(list, rows[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_times),
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_a_member_s_number_names_that_member),
        cmocka_unit_test(test_host_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
