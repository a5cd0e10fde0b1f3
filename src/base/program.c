#include "base/program.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/spelling.h"
#include "base/text.h"

#define FLAG_WIDTH 22
#define SUBCOMMAND_WIDTH 9

/* A term that is wider than its column gets a line to itself. `summary` may have several lines. */
static void add_entry(struct text *text, int width, const char *term, const char *summary)
{
    if ((int)strlen(term) > width) {
        text_addf(text, "  %s\n", term);
        term = "";
    }
    AUTO_FREE char *copy = xstrdup(summary);
    for (char *rest = copy; rest; term = "")
        text_addf(text, "  %-*s  %s\n", width, term, strsep(&rest, "\n"));
}

static void add_flag(struct text *text, const struct flag_rule *rule)
{
    AUTO_FREE char *term =
        xasprintf("--%s%s%s", rule->name, rule->value ? " " : "", rule->value ? rule->value : "");
    if (rule->help)
        add_entry(text, FLAG_WIDTH, term, rule->help);
}

static void add_options(struct text *text, const struct syntax *syntax)
{
    for (size_t i = 0; i < ARRAY_LEN(syntax->options); i++) {
        for (const struct flag_rule *rule = syntax->options[i]; rule && rule->name; rule++)
            add_flag(text, rule);
    }
}

static void print_section(const char *heading, const char *body)
{
    if (body && *body)
        printf("\n%s%s", heading, body);
}

void program_print_help(const struct program *program)
{
    AUTO_TEXT struct text subcommands = {0}, flags = {0}, request = {0};
    const struct syntax *syntax = &program->syntax;
    add_options(&flags, syntax);
    for (size_t i = 0; i < program->subcommand_count; i++) {
        const struct subcommand *subcommand = &program->subcommands[i];
        if (subcommand->summary)
            add_entry(&subcommands, SUBCOMMAND_WIDTH, subcommand->name, subcommand->summary);
        add_options(&flags, &subcommand->syntax);
    }
    if (program->version)
        add_entry(&flags, FLAG_WIDTH, "--version", "print the version");
    for (size_t i = 0; syntax->request_flags && syntax->request_flags(i); i++)
        add_flag(&request, syntax->request_flags(i));

    printf("Usage: %s%s%s\n", program->name, *program->synopsis ? " " : "", program->synopsis);
    if (program->summary)
        printf("  %s\n", program->summary);
    print_section("", program->details);
    print_section("Commands:\n", subcommands.data);
    print_section("Flags:\n", flags.data);
    print_section("Request:\n", request.data);
    print_section("Examples:\n", program->examples);
}

int program_misused(const struct program *program, const char *problem)
{
    log_notice("%s", problem);
    fprintf(stderr, "Usage: %s%s%s  (--help says more)\n", program->name,
            *program->synopsis ? " " : "", program->synopsis);
    return EXIT_USAGE;
}

static int parse_subcommand(const struct program *program, char **argv, struct arguments *arguments,
                            struct error *err)
{
    if (!*argv)
        return error_set(err, ERROR_INVALID, "the command is missing");
    struct spelling spelling = {.typed = *argv};
    for (size_t i = 0; i < program->subcommand_count; i++) {
        const struct subcommand *subcommand = &program->subcommands[i];
        if (string_equal(subcommand->name, *argv)) {
            arguments->subcommand = i;
            return arguments_parse(arguments, &subcommand->syntax, argv + 1, err);
        }
        if (subcommand->summary)
            spelling_offer(&spelling, subcommand->name);
    }
    spelling_offer(&spelling, "--help");
    if (program->version)
        spelling_offer(&spelling, "--version");
    const char *kind = **argv == '-' ? "flag" : "command";
    if (program->syntax.secret && strpbrk(*argv, ":="))
        return error_set(err, ERROR_INVALID, "unknown %s", kind);
    return error_set(err, ERROR_INVALID, "unknown %s '%.80s'%s", kind, *argv,
                     spelling_hint(&spelling).text);
}

int program_start(const struct program *program, char **argv, struct arguments *arguments)
{
    /* Answer --help and --version in any position, even if the rest of the line is wrong. In
     * getopt_long's style they could be a flag's value, so the parser decides. */
    bool looks = program->syntax.style != FLAGS_ABBREVIATED;
    for (char **word = argv; looks && *word && !string_equal(*word, "--"); word++) {
        if (program->version && string_equal(*word, "--version"))
            return puts(program->version) < 0 || fflush(stdout) != 0;
        arguments->help = string_equal(*word, "--help") || string_equal(*word, "-h");
        looks = !arguments->help;
    }
    struct error err;
    if (!arguments->help &&
        (program->subcommands ? parse_subcommand(program, argv, arguments, &err)
                              : arguments_parse(arguments, &program->syntax, argv, &err)) < 0)
        return program_misused(program, err.text);
    if (!arguments->help)
        return PROGRAM_CONTINUE;
    program_print_help(program);
    return fflush(stdout) != 0;
}
