/* login.h - starting a job's command by way of a login shell, as Torque does.
 *
 * The shell reads its profile and then executes `gpulot-pbs resume COMMAND...`, which takes back
 * what a profile must not change. Neither returns unless it fails, with 126 or 127. */
#pragma once
#include "pbs/options.h"

/* The job's shell: -S, or else $SHELL. The caller frees it. */
char *pbs_login_shell(const struct pbs_options *options);

/* Adds the words that run the script at `path`, whose text is `script`: its #! line, or else the
 * shell. No file is executed, since the folder that it is in may forbid that. */
void pbs_script_command(const char *script, const char *path, const char *shell,
                        struct strings *command);

int pbs_login(const char *shell, char *const *command);
int pbs_resume(char *const *command);
