/* lint.h - warns of what in a script's commands will not work as its author expects. It reads the
 * script as text, and runs nothing. */
#pragma once
#include "batch/dialect.h"

struct batch_lint {
    const char *script;
    const struct batch_job *job; /* that has yet to be submitted */
    const struct batch_plan *plan;
    const struct text *environment; /* that the job is submitted with */
    bool only_dangers;              /* say only what could destroy files */
};

/* Names each variable of a scheduler or a site that the script uses and will not get; a script that
 * seems to want a card and asks for none; one whose interpreter is missing; and commands that would
 * leave the job. */
void batch_lint(const struct batch_lint *lint, struct batch_diagnostics *diags);

/* Returns what follows `word` where it first stands as a command or an argument, or NULL. */
const char *batch_find_word(const char *text, const char *word);
