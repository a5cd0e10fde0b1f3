/* help.h - reads a program's --help, from which completion and the man pages are derived.
 *
 *     Usage: gpulot logs [FLAGS] ID
 *
 *     Commands:
 *       name          what it does
 *
 *     Flags:
 *       --tail N      what it does
 *
 *     Examples:
 *       gpulot logs --tail 5 12
 *
 * Two spaces end an entry's term. Flags may be listed under any heading but the last. */
#pragma once
#include "base/text.h"

struct help_entry {
    char *name;  /* with its dashes, for a flag */
    char *value; /* what a flag takes, such as "SIZE" or "on|off"; NULL for none */
    char *summary;
};

/* Zero is empty. */
struct help {
    struct help_entry *entries;
    size_t count;
};

void help_parse(struct help *help, const char *text);
void help_clear(struct help *help);
#define AUTO_HELP AUTO(help_clear)

/* The entry for `word`, which may end with =VALUE; or NULL. */
const struct help_entry *help_find(const struct help *help, const char *word);
