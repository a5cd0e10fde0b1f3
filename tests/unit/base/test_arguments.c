#include "base/arguments.h"

#include "base/strings.h"
#include "base/text.h"
#include "unit.h"

static const struct flag_rule rules[] = {
    {"gpus", "N", ""},  {"compute-mode", "MODE", ""}, {"compute", NULL, ""},
    {"json", NULL, ""}, {"hidden", NULL, NULL},       {0},
};

/* Adds the flags and operands that `line` has, or the error. */
static void describe(const struct syntax *syntax, const char *line, struct text *text)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, line, ' ');
    AUTO_ARGUMENTS struct arguments arguments = {0};
    struct error err;
    if (arguments_parse(&arguments, syntax, words.items, &err) < 0) {
        text_add(text, err.text);
        return;
    }
    text_add(text, arguments.help ? "help " : "");
    for (size_t i = 0; i < arguments.option_count; i++) {
        const struct flag *flag = &arguments.options[i];
        text_addf(text, "%s(%s) ", flag->name, flag->value ? flag->value : "");
    }
    for (size_t i = 0; i < arguments.request_count; i++)
        text_addf(text, "request:%s(%s) ", arguments.request[i].name, arguments.request[i].value);
    assert_null(arguments.operands[arguments.operand_count]);
    for (size_t i = 0; i < arguments.operand_count; i++)
        text_addf(text, "[%s] ", arguments.operands[i]);
}

static void test_styles_and_hints(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        enum flag_style style;
        const char *line, *result;
    } cases[] = {
        {"both spellings", FLAGS_EXACT, "--gpus 1 a --gpus=2", "gpus(1) gpus(2) [a] "},
        {"the end of flags", FLAGS_EXACT, "--json -- --json", "json() [--json] "},
        {"a dash is an operand", FLAGS_EXACT, "-", "[-] "},
        {"help excuses operands", FLAGS_EXACT, "a b -h", "help [a] [b] "},
        {"too many", FLAGS_EXACT, "a b", "unexpected argument 'b'"},
        {"a flag is no value", FLAGS_EXACT, "--gpus --json", "--gpus needs a value"},
        {"an empty value", FLAGS_EXACT, "--gpus=", "--gpus needs a value"},
        {"a switch's value", FLAGS_EXACT, "--json=no", "--json takes no value"},
        {"hidden", FLAGS_EXACT, "--hidden", "hidden() "},
        {"no hint of the hidden", FLAGS_EXACT, "--hiden", "unknown flag --hiden"},
        {"a letter dropped", FLAGS_EXACT, "--gpu", "unknown flag --gpu; did you mean --gpus?"},
        {"with a value", FLAGS_EXACT, "--gpu=2", "unknown flag --gpu=2; did you mean --gpus?"},
        {"one dash", FLAGS_EXACT, "-gpus", "unknown flag -gpus; did you mean --gpus?"},
        {"capitals", FLAGS_EXACT, "--JSON", "unknown flag --JSON; did you mean --json?"},
        {"neighbours swapped", FLAGS_EXACT, "--hlep", "unknown flag --hlep; did you mean --help?"},
        {"two slips in a long word", FLAGS_EXACT, "--compute_mod",
         "unknown flag --compute_mod; did you mean --compute-mode?"},
        {"cut short", FLAGS_EXACT, "--com", "unknown flag --com; did you mean --compute-mode?"},
        {"two slips in a short word", FLAGS_EXACT, "--cpu", "unknown flag --cpu"},
        {"no name", FLAGS_ABBREVIATED, "--=1", "unknown flag --=1"},
        {"too long to compare", FLAGS_EXACT, "--json-json-json-json-json-json-json-json-json-json",
         "unknown flag --json-json-json-json-json-json-json-json-json-json"},
        {"prefixes", FLAGS_ABBREVIATED, "--g=1 --j --he", "help gpus(1) json() "},
        {"a whole name wins", FLAGS_ABBREVIATED, "--compute", "compute() "},
        {"ambiguous", FLAGS_ABBREVIATED, "--c", "unknown flag --c"},
        {"any value", FLAGS_ABBREVIATED, "--gpus --json", "gpus(--json) "},
        {"Go's spellings", FLAGS_GO, "-GPUS= -json=false --json a",
         "gpus() json(false) json() [a] "},
        {"Go has no prefixes", FLAGS_GO, "-j", "unknown flag -j"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TEXT struct text result = {0};
        const struct syntax syntax = {{rules}, .style = cases[i].style, .max_operands = 1};
        describe(&syntax, cases[i].line, &result);
        if (!string_equal(text_get(&result), cases[i].result))
            fail_msg("%s: '%s'", cases[i].name, text_get(&result));
    }
}

static const struct flag_rule *request_flag(size_t index)
{
    static const struct flag_rule vram = {"vram", "SIZE", ""};
    return index == 0 ? &vram : NULL;
}

static void test_syntaxes(void **state)
{
    (void)state;
    static const struct flag_rule more[] = {{"tail", "N", ""}, {0}};
    static const struct syntax two_tables = {.options = {rules, more}};
    static const struct syntax command = {
        {rules}, request_flag, .command = true, .max_operands = SIZE_MAX};
    static const struct syntax secret = {
        {rules}, .secret = true, .min_operands = 1, .max_operands = 1, .operand = "the URL"};
    static const struct {
        const char *name;
        const struct syntax *syntax;
        const char *line, *result;
    } cases[] = {
        {"both tables", &two_tables, "--tail 5 --json", "tail(5) json() "},
        {"a letter", &two_tables, "-n 5", "tail(5) "},
        {"a letter of an absent flag", &two_tables, "-f", "unknown flag -f"},
        {"no value at the end", &two_tables, "--tail", "--tail needs a value"},
        {"a negative value", &two_tables, "--tail -1", "tail(-1) "},
        {"request flags", &command, "--vram 8G --json", "json() request:vram(8G) "},
        {"a hint of a request flag", &command, "--varm",
         "unknown flag --varm; did you mean --vram?"},
        {"a command keeps its flags", &command, "--json ls -h --", "json() [ls] [-h] [--] "},
        {"a missing operand", &secret, "--json", "the URL is missing"},
        {"a secret operand", &secret, "a b", "there are too many words"},
        {"a secret value", &secret, "--url=b", "unknown flag --url"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_TEXT struct text result = {0};
        describe(cases[i].syntax, cases[i].line, &result);
        if (!string_equal(text_get(&result), cases[i].result))
            fail_msg("%s: '%s'", cases[i].name, text_get(&result));
    }
}

static void test_the_last_value_counts(void **state)
{
    (void)state;
    AUTO_ARGUMENTS struct arguments arguments = {0};
    const struct syntax syntax = {.options = {rules}};
    char *words[] = {"--gpus=x", "--gpus", "3", NULL};
    assert_int_equal(arguments_parse(&arguments, &syntax, words, NULL), 0);
    assert_string_equal(option_value(&arguments, "gpus"), "3");
    assert_false(option_given(&arguments, "json"));

    struct error err;
    int64_t value = 7;
    assert_int_equal(option_integer(&arguments, "compute-mode", 1, 4, &value, &err), 0);
    assert_int_equal(value, 7);
    assert_int_equal(option_integer(&arguments, "gpus", 1, 4, &value, &err), 0);
    assert_int_equal(value, 3);
    assert_int_equal(option_integer(&arguments, "gpus", 1, 2, &value, &err), -1);
    assert_contains(err.text, "--gpus: 3 is not from 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_styles_and_hints),
                                       cmocka_unit_test(test_syntaxes),
                                       cmocka_unit_test(test_the_last_value_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
