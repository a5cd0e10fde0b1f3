/* directives.h - the #PBS lines at the head of a script. */
#pragma once
#include "pbs/options.h"

#define PBS_SCRIPT_MAX_BYTES (4 << 20)
#define PBS_DIRECTIVES_MAX_BYTES (256 << 10)

/* Adds the options on the lines that begin with `prefix`, up to the first command, and warns of any
 * such line after it. `script` has been through text_file_decode. An empty prefix reads nothing. */
void pbs_directives_read(const char *script, const char *prefix, struct pbs_options *options,
                         struct pbs_diagnostics *diags);

/* Splits `text` as a shell would, but expands nothing. Unless `comment` is NULL, a word that begins
 * with '#' ends the text, and *comment is set to it. False if a quote is left open. */
MUST_USE bool pbs_words_split(const char *text, struct strings *words, const char **comment);

/* Returns `given` unless it is NULL, else $PBS_DPREFIX, else "#PBS". */
const char *pbs_directive_prefix(const char *given);
