/* gpulot - the client. It links only libc and jansson, so that it starts quickly. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "base/spelling.h"
#include "cli/complete.h"
#include "cli/verbs.h"
#include "launch/command.h"

static const struct verb *const verbs[] = {
    &verb_status,  &verb_run,          &verb_submit,    &verb_shell,  &verb_jobs,   &verb_show,
    &verb_why,     &verb_logs,         &verb_wait,      &verb_cancel, &verb_hold,   &verb_release,
    &verb_update,  &verb_requeue,      &verb_retry,     &verb_signal, &verb_exec,   &verb_events,
    &verb_gpus,    &verb_nodes,        &verb_labels,    &verb_drain,  &verb_resume, &verb_usage,
    &verb_reserve, &verb_reservations, &verb_unreserve, &verb_daemon,
};

/* Verbs that need more than this program links. `gpulot NAME` executes gpulot-NAME. */
static const struct {
    const char *name, *summary;
} programs[] = {
    {"cluster", "make a cluster in a PostgreSQL database, and put hosts in it"},
    {"pbs", "check Torque and PBS scripts, and find qsub and the rest"},
    {"slurm", "check Slurm scripts, and find sbatch and the rest"},
    {"top", "watch the cards and the queue; read logs and cancel jobs"},
    {"web", "serve a web page and an HTTP API for the cards and the queue"},
    {"doctor", "check the driver, permissions and settings, and say what to mend"},
    {"replay", "replay a trace through the placement engine or the queue"},
};

static const char overview_end[] =
    "Examples:\n"
    "  gpulot run --gpus 2 -- python train.py\n"
    "  gpulot submit --vram 40G --time 12h -- ./fit\n"
    "  gpulot why 12\n"
    "\n"
    "'gpulot VERB --help' and 'man gpulot' say more. GPULOT_SIMULATE=FILE rehearses\n"
    "on a simulated machine.\n";

static int print_overview(void)
{
    puts("Usage: gpulot [VERB] [FLAG...]\n  give each job the right GPUs, and queue the "
         "rest\n\nVerbs:");
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
        printf("  %-12s  %s\n", verbs[i]->name, verbs[i]->summary);
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        printf("  %-12s  %s\n", programs[i].name, programs[i].summary);
    printf("\nFlags:\n  --version  print the version\n\n%s", overview_end);
    return 0;
}

static int refuse_verb(const char *name)
{
    /* Other tools' names for our verbs. */
    static const char *const synonyms[][2] = {
        {"kill", "cancel"}, {"rm", "cancel"},    {"list", "jobs"},
        {"ls", "jobs"},     {"ps", "jobs"},      {"queue", "jobs"},
        {"attach", "exec"}, {"alter", "update"}, {"info", "show"}};
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++) {
        if (string_equal(synonyms[i][0], name))
            spelling.typed = synonyms[i][1];
    }
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++)
        spelling_offer(&spelling, verbs[i]->name);
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        spelling_offer(&spelling, programs[i].name);
    spelling_offer(&spelling, "help");
    spelling_offer(&spelling, "version");
    log_notice("unknown verb '%.80s'%s", name,
               *spelling.nearest ? spelling_hint(&spelling).text : "; 'gpulot --help' lists them");
    return EXIT_USAGE;
}

/* Rewords the refusal of a flag that belongs to other verbs, or to other tools. */
static void explain_unknown_flag(const struct verb *verb, const char *flag, struct error *err)
{
    if (verb->syntax.request_flags && string_starts(flag, "--mem"))
        error_set(err, ERROR_INVALID,
                  "unknown flag %.80s; --vram is a card's size, --share a part of its memory, and "
                  "--ram the host's",
                  flag);
    AUTO_TEXT struct text names = {0};
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
        if (!syntax_takes(&verbs[i]->syntax, flag))
            continue;
        text_separate(&names, ", ");
        text_add(&names, verbs[i]->name);
    }
    if (names.length)
        error_set(err, ERROR_INVALID, "unknown flag %.80s here; it goes after: %s", flag,
                  names.data);
}

static int perform(const struct verb *verb, char **argv)
{
    AUTO_FREE char *name = xasprintf("gpulot %s", verb->name);
    const struct program program = {name,          verb->synopsis, verb->summary,
                                    verb->details, verb->examples, .syntax = verb->syntax};
    struct error err;
    AUTO_ARGUMENTS struct arguments arguments = {0};
    int status = VERB_MISUSED;
    if (arguments_parse(&arguments, &verb->syntax, argv, &err) == 0) {
        if (arguments.help) {
            program_print_help(&program);
            return 0;
        }
        AUTO(session_close) struct session session;
        status = session_open(&session, &err) < 0 ? -1 : verb->perform(&session, &arguments, &err);
    }
    if (status >= 0)
        return status;
    if (arguments.unknown_flag)
        explain_unknown_flag(verb, arguments.unknown_flag, &err);
    if (status == VERB_MISUSED)
        program_misused(&program, err.text);
    else
        log_notice("%s", err.text);
    return verb->runs_command ? EXIT_REFUSED : status == VERB_MISUSED ? EXIT_USAGE : 1;
}

static int execute(char **argv)
{
    AUTO_FREE char *name = xasprintf("gpulot-%s", argv[0]);
    AUTO_FREE char *program = argv[0] = path_beside_program(name);
    execv(program, argv);
    if (errno == ENOENT && access(program, F_OK) < 0)
        log_notice("%s is not installed: a part that needs libraries of its own has its own Debian "
                   "package, and is not in the tarball",
                   program);
    else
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
    if (!string_equal(name, "__complete"))
        return refuse_verb(name);
    complete(argv + 1);
    return 0;
}

int main(int argc, char **argv)
{
    file_fill_closed_streams();
    return exit_flush(argc > 0 ? dispatch(argv + 1) : EXIT_USAGE);
}
