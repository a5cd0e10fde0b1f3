/* dialect.h - what differs between PBS and Slurm, for the code that they share. */
#pragma once
#include "base/text.h"
#include "batch/job.h"

enum batch_stream { BATCH_OUTPUT, BATCH_ERRORS, BATCH_STREAM_COUNT };
enum batch_event { BATCH_BEGUN, BATCH_ABORTED, BATCH_ENDED };

/* How a job's script or interactive command starts. It owns its strings. */
struct batch_start {
    char *outputs[BATCH_STREAM_COUNT], *input; /* of a script; the last may be NULL */
    bool appends;                              /* to outputs that exist */
    bool makes_folders;                        /* those of the outputs */
    char *shell;                               /* runs a script that has no #! line */
    bool reads_profile;                        /* of that shell, first */
    struct strings arguments;                  /* the script's */
};

/* A dialect puts no user's text in the subject, and escapes any in the body. */
struct batch_letter {
    const char *addresses; /* split by commas; NULL for the job's owner */
    struct text subject, body;
};

struct batch_dialect {
    const char *name; /* of its program, its folder of commands and its annotations */
    const char *submit_command, *nodes_command, *task_command;
    const char *error_prefix; /* of the messages that refuse a job */
    const char *gpu_option;   /* that asks for one card */

    /* Whether an option says only when or where a job runs, so that an administrator may change it;
     * and whether it is kept with the job. */
    batch_option_test *option_schedules, *option_is_stored;

    /* Adds what anyone may know of the job to `tags`. */
    void (*add_tags)(const struct batch_plan *plan, json_t *tags);

    /* Adds NAME=VALUE, or NAME to remove one, for a job that starts with this spool folder. */
    void (*add_variables)(const struct batch_job *job, const char *spool, struct strings *changes);
    void (*describe_start)(const struct batch_job *job, struct batch_start *start);

    /* False if the job wants no mail of the event. `wait_status` is for BATCH_ENDED. */
    bool (*compose_mail)(const struct batch_job *job, enum batch_event event, int wait_status,
                         struct batch_letter *letter);

    /* Adds the line, if any, that the job's error file gets when the job is told to end. */
    void (*explain_abort)(const struct batch_job *job, struct text *line);

    /* The rest may be NULL. */

    /* Adds files of its own to the spool folder. */
    int (*write_files)(const struct batch_job *job, const char *spool, struct error *err);

    /* Adds the variables of a task that is started for a line of the node file. */
    void (*add_slot_variables)(int64_t slot, struct strings *changes);

    /* Warns of what is wrong with one line of a script's commands. */
    void (*check_line)(const char *text, int line, struct batch_diagnostics *diags);

    /* The prefix of the variables that only a job's tasks get. */
    const char *task_variable_prefix;

    /* The variable in which the script, and each task, gets its own process id. */
    const char *pid_variable;
};
