/* plan.h - what the options of sbatch, salloc or srun ask for a new job. Pure. */
#pragma once
#include "batch/plan.h"
#include "job/spec.h"
#include "slurm/options.h"

/* What Slurm asks for beyond a batch_plan. Zero is nothing. */
struct slurm_extras {
    struct time_warning warning;
    int64_t reservation;
    bool singleton;
};

/* The plan is valid only if `diags` then has no error. Returns -1 if an option was malformed. */
int slurm_plan_make(struct batch_plan *plan, struct slurm_extras *extras,
                    const struct batch_options *options, enum slurm_command command,
                    const struct batch_context *context, struct batch_diagnostics *diags);

/* Adds the extras to a request to the daemon. */
void slurm_extras_write(const struct slurm_extras *extras, json_t *body);

/* Adds a list such as afterok:12:13,afterany:14 to the plan's dependencies. */
MUST_USE int slurm_dependencies_read(struct batch_plan *plan, const char *list, int line,
                                     bool *singleton, struct batch_diagnostics *diags,
                                     struct error *err);

/* For one of the daemon's kinds: "afterok" for "ok". */
const char *slurm_dependency_word(const char *kind);

enum slurm_mail {
    SLURM_MAIL_BEGIN = 1,
    SLURM_MAIL_END = 2,
    SLURM_MAIL_FAIL = 4,
    SLURM_MAIL_TIME_LIMIT = 8,
    SLURM_MAIL_EACH_MEMBER = 16,
    SLURM_MAIL_UNSENT = 32
};

/* The events of --mail-type, or -1. */
int slurm_mail_events(const char *list);

/* Whether the value of --open-mode is one that Slurm takes. */
MUST_USE int slurm_open_mode_check(const char *value, struct error *err);
