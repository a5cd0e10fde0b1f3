/* directives.h - the #PBS lines at the head of a script. */
#pragma once
#include "batch/script.h"
#include "pbs/options.h"

/* Adds the options on the lines that begin with `prefix`, up to the first command, and warns of any
 * such line after it. `script` has been through text_file_decode. An empty prefix reads nothing. */
void pbs_directives_read(const char *script, const char *prefix, struct batch_options *options,
                         struct batch_diagnostics *diags);

/* Returns `given` unless it is NULL, else $PBS_DPREFIX, else "#PBS". */
const char *pbs_directive_prefix(const char *given);
