/* program.h - gpulot-DIALECT: the dialect's commands (chosen by argv[0]), `gpulot DIALECT`, and a
 * job's start-up steps. */
#pragma once
#include "batch/check.h"

/* Prints its errors, and returns an exit status or BATCH_MISUSED. */
typedef int batch_command_function(struct batch_client *client, int argc, char **argv);

struct batch_command {
    const char *name;
    batch_command_function *perform;
    enum {
        BATCH_READS_SETTINGS,
        BATCH_NEEDS_SETTINGS,  /* a bad gpulot.yaml is an error */
        BATCH_NEEDS_NO_CLIENT, /* it is given NULL */
    } needs;
    int misused_status;
    const char *usage, *examples;
    void (*print_flags)(void); /* for --help; or NULL */
};

struct batch_program {
    const struct batch_dialect *dialect;
    const struct batch_command *commands;
    size_t command_count;
    batch_examiner *examine;
    const char *examples;   /* of `gpulot DIALECT` */
    const char *version;    /* that the commands print */
    bool has_short_version; /* -V */
};

int batch_main(const struct batch_program *program, int argc, char **argv);
