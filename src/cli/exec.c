/* exec: a command inside a job that runs. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/exit.h"
#include "base/log.h"
#include "base/output.h"
#include "cli/verbs.h"
#include "job/state.h"
#include "launch/supervisor.h"
#include "launch/terminal.h"

#define START_WAIT_MS 10000
#define START_POLL_MS 20
/* Well within the time that the daemon gives this process to go. */
#define GRACE_MS 500

static const struct timespec look_every = {.tv_nsec = 250000000};

/* The daemon knows only that the job is not here. Returns -1. */
static int explain_absence(struct session *session, const char *id, struct error *err)
{
    AUTO_JSON json_t *job =
        session_ask(session, json_pack("{ss so}", "op", "show", "id", json_from_bytes(id)), err);
    if (!job)
        return -1;
    if (json_object_get(job, "members"))
        return error_set(err, ERROR_INVALID, "job %s is an array; name one member, as in %s.N", id,
                         id);
    if (!job_state_active(job_state_of(job)))
        return error_set(err, ERROR_REFUSED, "job %s is not running; it is %s", id,
                         cell_of(job, "state").text);
    AUTO_STRINGS struct strings hosts = {0};
    json_to_strings(json_object_get(job, "hosts"), &hosts);
    AUTO_FREE char *list = strings_join(&hosts, ", ");
    if (strings_contain(&hosts, session->instance.host.name))
        return error_set(err, ERROR_BUSY, "job %s has yet to start on this host", id);
    return error_set(err, ERROR_REFUSED, "job %s runs on %s; run 'gpulot exec' there", id, list);
}

static int enter(struct session *session, const char *id, struct message *reply, struct error *err)
{
    AUTO_MESSAGE struct message request = {
        .body = json_pack("{ss so}", "op", "exec", "id", json_from_bytes(id))};
    for (int64_t until_ms = clock_steady_ms() + START_WAIT_MS;
         session_exchange(session, &request, reply, err) < 0;) {
        if (err->kind == ERROR_NOT_FOUND)
            explain_absence(session, id, err);
        if (err->kind != ERROR_BUSY || clock_steady_ms() > until_ms)
            return -1;
        clock_sleep_ms(START_POLL_MS);
    }
    fd_close(&session->socket);
    return 0;
}

/* `context` is the job's directory, and then its environment. */
static _Noreturn void become_command(const struct text *context, char **argv, const sigset_t *mask)
{
    size_t skipped = strlen(context->data) + 1;
    struct text environment = {0};
    text_add_bytes(&environment, context->data + skipped, context->length - skipped);
    struct strings changes = {0};
    if (getenv("TERM"))
        environment_add_change(&changes, "TERM", getenv("TERM"));
    environment_change(&environment, &changes);
    if (chdir(context->data) < 0) {
        log_notice("cannot enter %s: %s", context->data, strerror(errno));
        _exit(EXIT_REFUSED);
    }
    sigprocmask(SIG_SETMASK, mask, NULL);
    environ = environment_vector(&environment);
    _exit(command_execute(argv[0], argv));
}

/* Returns false if the job ended first. The daemon then sends TERM; and should there be no daemon,
 * the job's supervisor is seen to go. */
static bool await_command(pid_t command, struct process supervisor, int *status)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    bool is_visible = process_alive(supervisor);
    for (;;) {
        int signal = sigtimedwait(&awaited, NULL, &look_every);
        if (signal == SIGTERM || (is_visible && !process_alive(supervisor)))
            return false;
        for (pid_t child; (child = waitpid(-1, status, WNOHANG)) > 0;) {
            if (child == command)
                return true;
        }
    }
}

static int run_inside(const struct session *session, const char *id, const struct message *reply,
                      char **argv, struct error *err)
{
    /* Ctrl-Z stops this process along with the command. */
    sigset_t blocked, mask;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGTSTP);
    sigprocmask(SIG_SETMASK, &blocked, &mask);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    AUTO_TERMINAL struct terminal terminal = terminal_save();
    AUTO_TREE struct tree tree = {
        .reaper = getpid(), .owner = UNKNOWN, .manager = session->instance.key};
    pid_t command = fork();
    if (command < 0)
        return error_errno(err, errno, "cannot start a process");
    if (command == 0)
        become_command(&reply->attachment, argv, &mask);

    struct process supervisor = {(pid_t)json_get_integer(reply->body, "supervisor_pid", 0),
                                 json_get_integer(reply->body, "supervisor_ticks", 0)};
    int status = 0;
    if (await_command(command, supervisor, &status))
        return exit_code_of(status);
    supervisor_clear_tree(&tree, GRACE_MS);
    terminal_restore(&terminal);
    log_notice("the command was ended with job %s", id);
    return 128 + SIGTERM;
}

static int perform(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands[0], *chosen = getenv("SHELL");
    char **argv = arguments->operands + 1;
    argv += *argv && string_equal(*argv, "--");
    AUTO_FREE char *shell = *argv               ? NULL
                            : chosen && *chosen ? xstrdup(chosen)
                                                : account_shell(geteuid());
    char *shell_argv[] = {shell ? shell : "/bin/sh", NULL};
    AUTO_MESSAGE struct message reply = {0};
    if (enter(session, id, &reply, err) < 0)
        return -1;
    return run_inside(session, id, &reply, *argv ? argv : shell_argv, err);
}

const struct verb verb_exec = {
    .name = "exec",
    .synopsis = "ID [-- COMMAND...]",
    .summary = "run a command, or a shell, inside a running job of yours",
    .details = "It has the job's environment, directory, cards and limits, and ends with the\n"
               "job. Run it on a host of the job. It exits as 'gpulot run' does.\n",
    .examples = "  gpulot exec 12\n"
                "  gpulot exec 12 -- nvidia-smi\n",
    .syntax = {.command = true, .min_operands = 1, SIZE_MAX, "a job id"},
    .perform = perform,
    .runs_command = true,
};
