#include "batch/program.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "base/program.h"
#include "batch/login.h"
#include "batch/mpi.h"
#include "batch/runner.h"
#include "batch/spool.h"

static const struct flag_rule check_flags[] = {{"json", NULL, "report as JSON"}, {0}};

enum verb { VERB_CHECK, VERB_PATH };

static int perform_verb(const struct batch_program *program, char **argv)
{
    const struct batch_dialect *dialect = program->dialect;
    AUTO_FREE char *name = xasprintf("gpulot %s", dialect->name);
    AUTO_FREE char *synopsis = xasprintf("check [--json] SCRIPT...\n       %s path", name);
    AUTO_FREE char *path_summary =
        xasprintf("print the folder of %s and the rest, for PATH", dialect->submit_command);
    const struct subcommand verbs[] = {
        [VERB_CHECK] =
            {"check",
             "say what each script would ask for, and what would not carry over",
             {{check_flags}, .min_operands = 1, .max_operands = SIZE_MAX, .operand = "a script"}},
        [VERB_PATH] = {"path", .summary = path_summary},
    };
    const struct program description = {name,
                                        synopsis,
                                        .examples = program->examples,
                                        .version = "Version: gpulot " GPULOT_VERSION,
                                        .subcommands = verbs,
                                        .subcommand_count = ARRAY_LEN(verbs)};

    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&description, argv, &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    if (arguments.subcommand == VERB_PATH) {
        AUTO_FREE char *folder = batch_commands_folder(dialect);
        return puts(folder) < 0;
    }
    struct error err;
    AUTO_CLIENT struct batch_client client;
    if (batch_client_open(&client, dialect, true, &err) == 0)
        return batch_check(&client, program->examine, arguments.operands,
                           option_given(&arguments, "json"));
    log_notice("%s", err.text);
    return 1;
}

static int open_and_perform(const struct batch_dialect *dialect,
                            const struct batch_command *command, int argc, char **argv)
{
    if (command->needs == BATCH_NEEDS_NO_CLIENT)
        return command->perform(NULL, argc, argv);
    struct error err;
    AUTO_CLIENT struct batch_client client;
    if (batch_client_open(&client, dialect, command->needs == BATCH_NEEDS_SETTINGS, &err) == 0)
        return command->perform(&client, argc, argv);
    log_notice("%s%s", dialect->error_prefix, err.text);
    return 1;
}

static int perform(const struct batch_program *program, const struct batch_command *command,
                   int argc, char **argv)
{
    if (argc == 2 && string_equal(argv[1], "--help")) {
        printf("Usage: %s\n\n", command->usage);
        if (command->print_flags)
            command->print_flags();
        return printf("Examples:\n%s", command->examples) < 0;
    }
    if (argc == 2 && (string_equal(argv[1], "--version") ||
                      (program->has_short_version && string_equal(argv[1], "-V"))))
        return puts(program->version) < 0;
    /* getopt begins its complaints with this. */
    argv[0] = program_invocation_short_name;
    int status = open_and_perform(program->dialect, command, argc, argv);
    if (status != BATCH_MISUSED)
        return status;
    fprintf(stderr, "Usage: %s\n", command->usage);
    return command->misused_status;
}

static int dispatch(const struct batch_program *program, int argc, char **argv)
{
    const struct batch_dialect *dialect = program->dialect;
    for (size_t i = 0; i < program->command_count; i++) {
        if (string_equal(program->commands[i].name, program_invocation_short_name))
            return perform(program, &program->commands[i], argc, argv);
    }
    if (string_equal(program_invocation_short_name, BATCH_REMOTE_SHELL))
        return batch_remote_shell(dialect, argv + 1);

    /* The steps that start a job have no flags, and pass their words on unread. */
    const char *verb = argc > 1 ? argv[1] : "";
    if (string_equal(verb, "job"))
        return batch_run_job(dialect);
    if (string_equal(verb, "lead") && argc > 2)
        return batch_run_lead(dialect, argv[2], argv + 3);
    if (string_equal(verb, "resume") && argc > 2)
        return batch_resume(argv + 2);
    return perform_verb(program, argv + 1);
}

int batch_main(const struct batch_program *program, int argc, char **argv)
{
    file_fill_closed_streams();
    return exit_flush(argc > 0 ? dispatch(program, argc, argv) : EXIT_USAGE);
}
