/* gpulot-pbs - Torque's commands (chosen by argv[0]), `gpulot pbs`, and a job's start-up steps. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/program.h"
#include "pbs/commands.h"
#include "pbs/interactive.h"
#include "pbs/login.h"
#include "pbs/runner.h"
#include "pbs/variables.h"

struct command {
    const char *name;
    pbs_command *perform; /* NULL for pbsdsh */
    const char *usage;
    const char *more; /* for --help */
};

static const struct command commands[] = {
    {"pbsdsh", NULL, "pbsdsh [-c COPIES | -n SLOT | -h HOST | -u] [-s] [-o] [-v] PROGRAM [ARG...]",
     "Examples:\n"
     "  pbsdsh -u hostname\n"},
    {"pbsnodes", pbs_pbsnodes,
     "pbsnodes [-a] [-x] [NODE] | -l [-n] [STATE] | -o [-N NOTE] NODE | -c NODE",
     "Examples:\n"
     "  pbsnodes -a\n"
     "  pbsnodes -o -N 'noisy fan' node01\n"},
    {"qalter", pbs_qalter,
     "qalter [-l RESOURCES] [-N NAME] [-p PRIORITY] [-a DATE] [-q QUEUE] [-o PATH] [-e PATH]\n"
     "       [-j oe] [-m EVENTS] [-M ADDRESSES] [-r y|n] [-W depend=LIST] JOB...",
     "Examples:\n"
     "  qalter -l walltime=48:00:00 12\n"},
    {"qdel", pbs_qdel, "qdel [-t MEMBERS] JOB... | all",
     "Examples:\n"
     "  qdel 12\n"
     "  qdel -t 3-5 '14[]'\n"},
    {"qhold", pbs_qhold, "qhold [-h u] [-t MEMBERS] JOB...",
     "Examples:\n"
     "  qhold 12\n"},
    {"qrls", pbs_qrls, "qrls [-h u] [-t MEMBERS] JOB...",
     "Examples:\n"
     "  qrls 12\n"},
    {"qsig", pbs_qsig, "qsig [-s SIGNAL] JOB...",
     "Examples:\n"
     "  qsig -s USR1 12\n"},
    {"qstat", pbs_qstat,
     "qstat [-a] [-n] [-f [-1]] [-x] [-F json] [-t] [-r | -i] [-c] [-u USERS] [JOB... | QUEUE...]\n"
     "       qstat -Q | -q | -B",
     "Examples:\n"
     "  qstat -a\n"
     "  qstat -f 12\n"},
    {"qsub", pbs_qsub,
     "qsub [-l RESOURCES] [-N NAME] [-q QUEUE] [-o PATH] [-e PATH] [-j oe] [-k oe] [-d FOLDER]\n"
     "       [-v VARIABLES] [-V] [-t ARRAY] [-W depend=LIST] [-h] [-a DATE] [-p PRIORITY]\n"
     "       [-m EVENTS] [-M ADDRESSES] [-S SHELL] [-F ARGUMENTS] [-I [-x]] [-z] [SCRIPT]",
     "Examples:\n"
     "  qsub -l nodes=1:ppn=4:gpus=2:shared train.pbs\n"
     "  qsub -l procs=8,gpus=1,gpu_mode=exclusive_process train.pbs\n"
     "  qsub -l select=1:ncpus=4:ngpus=2:mem=16gb -l walltime=2:00:00 train.pbs\n"},
};

static const struct flag_rule check_flags[] = {{"json", NULL, "report as JSON"}, {0}};

enum verb { VERB_CHECK, VERB_PATH };

static const struct subcommand verbs[] = {
    [VERB_CHECK] =
        {"check",
         "say what each script would ask for, and what would not carry over",
         {{check_flags}, .min_operands = 1, .max_operands = SIZE_MAX, .operand = "a script"}},
    [VERB_PATH] = {"path", .summary = "print the folder of qsub and the rest, for PATH"},
};

static const struct program program = {
    .name = "gpulot pbs",
    .synopsis = "check [--json] SCRIPT...\n"
                "       gpulot pbs path",
    .examples = "  gpulot pbs check jobs/*.pbs\n"
                "  export PATH=$(gpulot pbs path):$PATH\n",
    .version = "Version: gpulot " GPULOT_VERSION,
    .subcommands = verbs,
    .subcommand_count = ARRAY_LEN(verbs),
};

static int perform_verb(char **argv)
{
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = program_start(&program, argv, &arguments);
    if (status != PROGRAM_CONTINUE)
        return status;
    if (arguments.subcommand == VERB_PATH) {
        AUTO_FREE char *folder = pbs_commands_folder();
        return puts(folder) < 0;
    }
    struct error err;
    AUTO(pbs_client_close) struct pbs_client client;
    if (pbs_client_open(&client, true, &err) == 0)
        return pbs_check(&client, arguments.operands, option_given(&arguments, "json"));
    log_notice("%s", err.text);
    return 1;
}

static int open_and_perform(const struct command *command, int argc, char **argv)
{
    struct error err;
    AUTO(pbs_client_close) struct pbs_client client;
    bool plans = command->perform == pbs_qsub || command->perform == pbs_qalter;
    if (pbs_client_open(&client, plans, &err) == 0)
        return command->perform(&client, argc, argv);
    log_notice("%s", err.text);
    return 1;
}

static int perform(const struct command *command, int argc, char **argv)
{
    if (argc == 2 && string_equal(argv[1], "--help"))
        return printf("Usage: %s\n\n%s", command->usage, command->more) < 0;
    if (argc == 2 && string_equal(argv[1], "--version"))
        return puts("Version: gpulot " GPULOT_VERSION) < 0;
    /* getopt begins its complaints with this. */
    argv[0] = program_invocation_short_name;
    int status = command->perform ? open_and_perform(command, argc, argv) : pbs_pbsdsh(argc, argv);
    if (status != PBS_MISUSED)
        return status;
    fprintf(stderr, "Usage: %s\n", command->usage);
    return 2;
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        if (string_equal(commands[i].name, program_invocation_short_name))
            return perform(&commands[i], argc, argv);
    }
    const char *verb = argc > 1 ? argv[1] : "";
    /* The steps that start a job have no flags, and pass their words on unread. */
    if (string_equal(verb, "job"))
        return pbs_run_job();
    if (string_equal(verb, "login") && argc > 3)
        return pbs_login(argv[2], argv + 3);
    if (string_equal(verb, "lead") && argc > 3)
        return pbs_lead(argv[2], argv + 3);
    if (string_equal(verb, "resume") && argc > 2)
        return pbs_resume(argv + 2);
    return perform_verb(argv + 1);
}

int main(int argc, char **argv)
{
    /* A socket must not take the place of a stream that the caller closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
    int status = argc > 0 ? dispatch(argc, argv) : 2;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_notice("cannot write to standard output: %s", strerror(errno));
    return status ? status : 1;
}
