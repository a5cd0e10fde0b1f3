/* login.h - executes a job's command, by itself or through a login shell.
 *
 * The shell reads its profile and executes `gpulot-DIALECT resume COMMAND...`, which restores what
 * a profile must not change. Those that execute return only on failure, with 126 or 127. */
#pragma once
#include "batch/dialect.h"

/* The path of gpulot-DIALECT. The caller frees it. */
char *batch_program(const struct batch_dialect *dialect);

/* Adds the words that run the script at `path`, whose text is `script`: its #! line, or else the
 * shell. The file itself is not executed, since its folder may be mounted noexec. */
void batch_script_command(const char *script, const char *path, const char *shell,
                          struct strings *command);

int batch_login(const struct batch_dialect *dialect, const char *shell, char *const *command);
int batch_resume(char *const *command);
