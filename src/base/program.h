/* program.h - one description of a program gives its parsing, its --help and its usage errors. */
#pragma once
#include "base/arguments.h"

#define EXIT_USAGE 2
#define PROGRAM_CONTINUE (-1)

struct subcommand {
    const char *name;
    const char *summary; /* NULL hides it from --help and from hints */
    struct syntax syntax;
};

/* Only `name` and `synopsis` are required. The help is laid out as help.h says. */
struct program {
    const char *name; /* as it is typed, such as "gpulot cluster" */
    const char *synopsis, *summary;
    const char *details;  /* paragraphs */
    const char *examples; /* command lines, each indented by two spaces */
    const char *version;  /* what --version prints; NULL if there is no such flag */
    struct syntax syntax;
    const struct subcommand *subcommands; /* if set, the first word must name a subcommand */
    size_t subcommand_count;
};

/* Parses the words after the program's name. Returns PROGRAM_CONTINUE, or the exit status once it
 * has printed the help, the version or a usage error. Clear *arguments either way. */
MUST_USE int program_start(const struct program *program, char **argv, struct arguments *arguments);

/* Reports a usage error, and returns EXIT_USAGE. */
int program_misused(const struct program *program, const char *problem);

void program_print_help(const struct program *program);
