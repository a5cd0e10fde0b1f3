/* fixture.h - a script and a command line, taken as far as a plan. */
#pragma once
#include "config/config.h"
#include "pbs/plan.h"

struct trial {
    struct config *config;
    struct batch_plan plan;
    struct batch_diagnostics diags;
    char *warnings, *errors; /* one a line */
};

/* As guest on the host and server "box". `yaml` and `command_line` may be "". */
void trial_run(struct trial *trial, const char *yaml, const char *script, const char *command_line);
void trial_clear(struct trial *trial);
#define AUTO_TRIAL AUTO(trial_clear)
