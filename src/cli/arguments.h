/* arguments.h - a verb's command line, split into flags and operands. */
#pragma once
#include "request/flags.h"

struct syntax {
    const struct flag_rule *options[2]; /* tables that end with a NULL name; or NULL */
    bool request_flags;
    bool command; /* the first operand begins a command, whose flags are its own */
    size_t min_operands, max_operands;
    const char *operand; /* what one is, for saying that it is missing */
};

/* Values and operands are borrowed from argv. */
struct arguments {
    struct flag *options, *request;
    size_t option_count, request_count;
    char **operands; /* ended by NULL */
    size_t operand_count;
    bool help;
    const char *unknown_flag; /* the word that was refused as one, if any */
};

/* Whether it takes the flag that `word` gives, as --name, --name=VALUE or a letter. */
bool syntax_takes(const struct syntax *syntax, const char *word);

/* Reads --flag VALUE and --flag=VALUE. Names are never abbreviated, so a new flag breaks no script.
 */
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
