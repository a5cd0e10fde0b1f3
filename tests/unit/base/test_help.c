#include "base/help.h"

#include "unit.h"

static const char sample[] = "Usage: tool COMMAND\n"
                             "  summary\n"
                             "\n"
                             "Commands:\n"
                             "  submit   queue it\n"
                             "  status   show it\n"
                             "\n"
                             "Flags:\n"
                             "  --gpus N   cards\n"
                             "  --where 'A OP B'  a constraint\n"
                             "  --compute-mode default|exclusive_process\n"
                             "             the mode\n"
                             "  --json     as JSON\n"
                             "\n"
                             "Examples:\n"
                             "  --not-a-flag\n";

static void test_entries(void **state)
{
    (void)state;
    AUTO_HELP struct help help = {0};
    help_parse(&help, sample);
    assert_int_equal(help.count, 6);
    assert_string_equal(help_find(&help, "status")->summary, "show it");
    assert_string_equal(help_find(&help, "--where=x")->value, "'A OP B'");
    assert_string_equal(help_find(&help, "--compute-mode")->summary, "the mode");
    assert_null(help_find(&help, "--json")->value);
    assert_null(help_find(&help, "summary"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_entries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
