#include "base/program.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/help.h"
#include "base/strings.h"
#include "unit.h"

static const struct flag_rule flags[] = {
    {"json", NULL, "as JSON"},
    {"compute-mode", "default|exclusive", "the mode;\nneeds root"},
    {"hidden", NULL, NULL},
    {0},
};

static const struct subcommand subcommands[] = {
    {"submit", "queue it", {.max_operands = 1}},
    {"status", "show it", {.options = {flags}}},
    {.name = "--internal"},
};

static const struct program program = {
    .name = "tool",
    .synopsis = "COMMAND",
    .summary = "a summary",
    .details = "Details.\n",
    .examples = "  tool status\n",
    .version = "tool 1.0",
    .syntax.secret = true,
    .subcommands = subcommands,
    .subcommand_count = ARRAY_LEN(subcommands),
};

struct outcome {
    int status;
    size_t subcommand;
    char output[1024]; /* of both streams */
};

static struct outcome start(const char *line)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, line, ' ');
    AUTO_CLOSE int file = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int out = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
    assert_true(file >= 0 && out >= 0 && errors >= 0 && fflush(stdout) == 0);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, *line ? words.items : (char *[]){NULL}, &arguments);
    dup2(out, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    struct outcome outcome = {.status = status, .subcommand = arguments.subcommand};
    assert_true(pread(file, outcome.output, sizeof outcome.output - 1, 0) >= 0);
    return outcome;
}

static void test_answers_and_errors(void **state)
{
    (void)state;
    static const struct {
        const char *name, *line;
        int status;
        const char *output; /* a part of it */
    } cases[] = {
        {"help", "-h", 0, "Usage: tool COMMAND\n"},
        {"help after a mistake", "status --wrong --help", 0, "\nExamples:\n"},
        {"the version", "submit --version", 0, "tool 1.0\n"},
        {"nothing", "", EXIT_USAGE, "the command is missing\nUsage: tool COMMAND  (--help"},
        {"neighbours swapped", "sbumit", EXIT_USAGE, "command 'sbumit'; did you mean submit?\n"},
        {"cut short", "sub", EXIT_USAGE, "command 'sub'; did you mean submit?\n"},
        {"help is always a flag", "--hlep", EXIT_USAGE, "flag '--hlep'; did you mean --help?\n"},
        {"a flag is no command", "json", EXIT_USAGE, "unknown command 'json'\n"},
        {"right, but out of place", "--json", EXIT_USAGE, "unknown flag '--json'\n"},
        {"another command's flag", "submit --json", EXIT_USAGE, "unknown flag --json\n"},
        {"no hint of the hidden", "--internl", EXIT_USAGE, "unknown flag '--internl'\n"},
        {"a secret", "password=x", EXIT_USAGE, "unknown command\n"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct outcome outcome = start(cases[i].line);
        if (outcome.status != cases[i].status || !strstr(outcome.output, cases[i].output))
            fail_msg("%s: %d, '%s'", cases[i].name, outcome.status, outcome.output);
    }
}

static void test_the_first_word_chooses(void **state)
{
    (void)state;
    static const char *const lines[] = {"submit -- --help", "status --hidden", "--internal"};
    for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
        struct outcome outcome = start(lines[i]);
        if (outcome.status != PROGRAM_CONTINUE || outcome.subcommand != i || *outcome.output)
            fail_msg("%s: %d, '%s'", lines[i], outcome.status, outcome.output);
    }
}

/* Completion and the man pages depend on this. */
static void test_the_help_reads_back(void **state)
{
    (void)state;
    struct outcome outcome = start("--help");
    AUTO_HELP struct help help = {0};
    help_parse(&help, outcome.output);
    assert_int_equal(help.count, 5);
    assert_string_equal(help_find(&help, "submit")->summary, "queue it");
    assert_string_equal(help_find(&help, "--compute-mode")->value, "default|exclusive");
    assert_string_equal(help_find(&help, "--compute-mode")->summary, "the mode;");
    assert_non_null(help_find(&help, "--version"));
    assert_null(help_find(&help, "--hidden"));
    assert_null(help_find(&help, "--internal"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_answers_and_errors),
                                       cmocka_unit_test(test_the_first_word_chooses),
                                       cmocka_unit_test(test_the_help_reads_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
