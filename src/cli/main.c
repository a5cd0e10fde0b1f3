/* gpulot - the client. It links only libc and jansson, so that it starts quickly. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/job_options.h"
#include "cli/verbs.h"
#include "launch/command.h"

static const struct verb *const verbs[] = {
    &verb_status, &verb_run,   &verb_submit, &verb_shell, &verb_jobs,    &verb_show,  &verb_why,
    &verb_logs,   &verb_wait,  &verb_cancel, &verb_hold,  &verb_release, &verb_retry, &verb_gpus,
    &verb_labels, &verb_drain, &verb_resume, &verb_usage, &verb_daemon,
};

/* Verbs that need more than this program links. `gpulot NAME` executes gpulot-NAME. */
static const struct {
    const char *name, *summary;
} programs[] = {
    {"pbs", "check Torque and PBS scripts, and find qsub and the rest"},
    {"top", "watch the cards and the queue; read logs and cancel jobs"},
    {"doctor", "check the driver, permissions and settings, and say what to mend"},
    {"replay", "replay a cluster trace through the placement engine"},
};

static int print_overview(void)
{
    puts("Usage: gpulot [VERB] [FLAGS]\n\nGives each job the right GPUs, and queues the rest.\n");
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
        printf("  %-9s%s\n", verbs[i]->name, verbs[i]->summary);
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        printf("  %-9s%s\n", programs[i].name, programs[i].summary);
    puts(
        "\n'gpulot VERB --help' says more. GPULOT_SIMULATE=FILE rehearses on a simulated machine.");
    return 0;
}

static int print_help(const struct verb *verb)
{
    printf("Usage: gpulot %s %s\n  %s\n", verb->name, verb->synopsis, verb->summary);
    if (verb->details)
        printf("\n%s", verb->details);
    if (verb->syntax.request_flags)
        printf("\n%s", request_help);
    return 0;
}

static int perform(const struct verb *verb, char **argv)
{
    struct error err;
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = VERB_MISUSED;
    if (arguments_parse(&arguments, &verb->syntax, argv, &err) == 0) {
        if (arguments.help)
            return print_help(verb);
        AUTO(session_close) struct session session;
        status = session_open(&session, &err) < 0 ? -1 : verb->perform(&session, &arguments, &err);
    }
    if (status >= 0)
        return status;
    log_notice("%s", err.text);
    if (status == VERB_MISUSED)
        fprintf(stderr, "Usage: gpulot %s %s  (--help says more)\n", verb->name, verb->synopsis);
    return verb->runs_command ? EXIT_REFUSED : status == VERB_MISUSED ? EXIT_USAGE : 1;
}

static int execute(char **argv)
{
    AUTO_FREE char *name = xasprintf("gpulot-%s", argv[0]);
    AUTO_FREE char *program = argv[0] = path_beside_program(name);
    execv(program, argv);
    log_notice("%s: %s", program, strerror(errno));
    return 1;
}

static int dispatch(char **argv)
{
    const char *name = argv[0] ? argv[0] : "";
    if (string_equal(name, "--version") || string_equal(name, "version"))
        return puts("gpulot " GPULOT_VERSION) < 0;
    if (string_equal(name, "help") && argv[1])
        return dispatch((char *[]){argv[1], "--help", NULL});
    if (string_equal(name, "help") || string_equal(name, "--help") || string_equal(name, "-h"))
        return print_overview();
    if (!argv[0] || *name == '-')
        return perform(&verb_status, argv);
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
        if (string_equal(verbs[i]->name, name))
            return perform(verbs[i], argv + 1);
    }
    for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
        if (string_equal(programs[i].name, name))
            return execute(argv);
    }
    log_notice("unknown verb '%.80s'; 'gpulot --help' lists them", name);
    return EXIT_USAGE;
}

/* A socket must not take the place of a stream that the caller closed. The stand-ins close on exec.
 */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    int status = argc > 0 ? dispatch(argv + 1) : EXIT_USAGE;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_notice("cannot write to standard output: %s", strerror(errno));
    return status ? status : 1;
}
