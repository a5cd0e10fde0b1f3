/* arguments.h - the option parser of every program. It splits a command line into flags and
 * operands, following tables that also give --help (see program.h). */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct flag_rule {
    const char *name;  /* without dashes */
    const char *value; /* what it takes, such as "SIZE" or "on|off"; NULL for a switch */
    const char *help;  /* NULL hides the flag from --help and from hints */
};

/* A flag as it was given. `name` is its rule's, and `value` is NULL for a bare switch. */
struct flag {
    const char *name, *value;
};

/* Every style reads --flag VALUE and --flag=VALUE. Only FLAGS_EXACT refuses a value that is empty
 * or is the next flag. */
enum flag_style {
    FLAGS_EXACT,       /* whole names only, so that adding a flag breaks no script */
    FLAGS_ABBREVIATED, /* as in getopt_long, a name may be cut to any unambiguous prefix */
    FLAGS_GO,          /* one dash or two, any letter case, and --switch=false */
};

struct syntax {
    const struct flag_rule *options[4]; /* tables that end with a NULL name; or NULL */
    /* Gives each flag of a job's request in turn, then NULL. These are collected separately. */
    const struct flag_rule *(*request_flags)(size_t index);
    enum flag_style style;
    bool command; /* the first operand begins a command, whose flags are its own */
    bool secret;  /* operands may hold a password, so errors do not quote them */
    size_t min_operands, max_operands;
    const char *operand; /* names an operand, for saying that it is missing */
    /* Those of the options that are never abbreviated, so that adding them broke no script; or
     * NULL. */
    const struct flag_rule *unabbreviated;
};

/* Values and operands are borrowed from argv. */
struct arguments {
    struct flag *options, *request;
    size_t option_count, request_count;
    char **operands; /* ended by NULL */
    size_t operand_count;
    size_t subcommand; /* its index, if program_start chose one */
    bool help;
    const char *unknown_flag; /* the word that was refused as an unknown flag, or NULL */
};

/* Whether `word` is one of the flags, as --name, --name=VALUE or a letter. */
bool syntax_takes(const struct syntax *syntax, const char *word);

/* `argv` has no program name, and ends with NULL. Clear *arguments even after a failure. */
MUST_USE int arguments_parse(struct arguments *arguments, const struct syntax *syntax, char **argv,
                             struct error *err);
void arguments_clear(struct arguments *arguments);
#define AUTO_ARGUMENTS AUTO(arguments_clear)

bool option_given(const struct arguments *arguments, const char *name);

/* The last value given, or NULL. */
const char *option_value(const struct arguments *arguments, const char *name);

/* Leaves *value alone if the option is absent. */
MUST_USE int option_integer(const struct arguments *arguments, const char *name, int64_t min,
                            int64_t max, int64_t *value, struct error *err);

/* `flags` may be NULL. */
bool flags_contain(const struct flag_rule *flags, const char *name);
