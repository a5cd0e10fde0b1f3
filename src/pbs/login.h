/* login.h - starts a job's command through a login shell, as Torque does.
 *
 * The shell reads its profile and executes `gpulot-pbs resume COMMAND...`, which restores what a
 * profile must not change. pbs_login and pbs_resume return only on failure, with 126 or 127. */
#pragma once
#include "pbs/options.h"

/* The job's shell: -S, or else $SHELL. The caller frees it. */
char *pbs_login_shell(const struct pbs_options *options);

/* Adds the words that run the script at `path`, whose text is `script`: its #! line, or else the
 * shell. The file itself is not executed, since its folder may be mounted noexec. */
void pbs_script_command(const char *script, const char *path, const char *shell,
                        struct strings *command);

int pbs_login(const char *shell, char *const *command);
int pbs_resume(char *const *command);
