/* job_command.h - `gpulot replay --jobs`. */
#pragma once
#include "base/arguments.h"

/* Its flags, but for --plot and --json. */
extern const struct flag_rule job_flags[];

/* Returns the exit status. */
int job_command_run(const struct arguments *arguments);
