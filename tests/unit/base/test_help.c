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

static void test_hints(void **state)
{
    (void)state;
    static const struct {
        const char *name, *typed, *hint;
    } cases[] = {
        {"a letter dropped", "--gpu", "; did you mean --gpus?"},
        {"with a value", "--gpu=2", "; did you mean --gpus?"},
        {"one dash", "-gpus", "; did you mean --gpus?"},
        {"capitals", "--JSON", "; did you mean --json?"},
        {"neighbours swapped", "sbumit", "; did you mean submit?"},
        {"two slips in a long word", "--compute_mod", "; did you mean --compute-mode?"},
        {"cut short", "sub", "; did you mean submit?"},
        {"help is always a flag", "--hlep", "; did you mean --help?"},
        {"two slips in a short word", "--cpu", ""},
        {"a flag is no command", "json", ""},
        {"right, but out of place", "--json", ""},
        {"empty", "", ""},
        {"too long to compare", "submit-submit-submit-submit-submit-submit-submit-submit", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct hint hint = help_hint(sample, cases[i].typed);
        if (!string_equal(hint.text, cases[i].hint))
            fail_msg("%s: '%s'", cases[i].name, hint.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_entries),
                                       cmocka_unit_test(test_hints)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
