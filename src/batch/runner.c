#include "batch/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/exit.h"
#include "base/file.h"
#include "base/log.h"
#include "batch/login.h"
#include "batch/mail.h"
#include "batch/outputs.h"
#include "batch/signals.h"
#include "batch/spool.h"
#include "batch/task_server.h"
#include "launch/command.h"
#include "launch/output.h"
#include "launch/supervisor.h"

struct runner {
    json_t *manifest;
    struct batch_job job;
    char *script;
    struct batch_start start;
    struct batch_output files[BATCH_STREAM_COUNT];
    struct process task_server;
    pid_t copier_pid;
    int copier;
    bool aborted; /* it has been sent TERM */
    bool stopped; /* by its supervisor, which will send KILL too */
};

static void runner_clear(struct runner *runner)
{
    /* Otherwise it would count as a process that the user had left running. */
    if (process_alive(runner->task_server) && kill(runner->task_server.pid, SIGKILL) == 0)
        waitpid(runner->task_server.pid, NULL, 0);
    for (enum batch_stream stream = 0; stream < BATCH_STREAM_COUNT; stream++)
        free(runner->start.outputs[stream]);
    free(runner->start.input);
    free(runner->start.shell);
    strings_clear(&runner->start.arguments);
    batch_job_clear(&runner->job);
    json_decref(runner->manifest);
    free(runner->script);
    fd_close(&runner->copier);
}

static int runner_open(struct runner *runner, const struct batch_dialect *dialect, int manifest_fd,
                       struct error *err)
{
    AUTO_TEXT struct text text = {0};
    *runner = (struct runner){.copier = -1};
    if (!isatty(manifest_fd) && fd_read_all(manifest_fd, 4 * MESSAGE_MAX_BYTES, &text, NULL) == 0)
        runner->manifest = json_loads(text_get(&text), 0, NULL);
    batch_job_read(&runner->job, dialect, runner->manifest);
    runner->script = json_get_bytes(runner->manifest, "script");
    json_object_del(runner->manifest, "script");
    if (!runner->job.directory)
        return error_set(err, ERROR_INVALID, "only gpulotd runs this, for a job that %s gave it",
                         dialect->submit_command);
    return batch_spool_create(&runner->job, runner->manifest, runner->script, err);
}

/* Makes the first host ready. */
static int runner_lead(struct runner *runner, struct error *err)
{
    runner->job.dialect->describe_start(&runner->job, &runner->start);
    pid_t server = batch_job_spans(&runner->job) ? batch_task_server_start(&runner->job, err) : 0;
    if (server > 0)
        runner->task_server = process_identify(server);
    return MIN(server, 0);
}

static _Noreturn void become_command(const struct runner *runner, char *const *command)
{
    batch_target_register(runner->job.dialect, BATCH_TO_SCRIPT);
    batch_signals_unblock_all();
    _exit(runner->start.reads_profile
              ? batch_login(runner->job.dialect, runner->start.shell, command)
              : command_execute(command[0], command));
}

static _Noreturn void become_script(const struct runner *runner)
{
    const struct batch_start *start = &runner->start;
    dup2(runner->files[BATCH_OUTPUT].fd, STDOUT_FILENO);
    dup2(runner->files[BATCH_ERRORS].fd, STDERR_FILENO);
    struct error err;
    const char *input = start->input ? start->input : "/dev/null";
    int fd = open(input, O_RDONLY | O_CLOEXEC);
    if ((fd < 0 ? error_errno(&err, errno, "cannot read %s", input)
                : output_hand_over(runner->copier, -1, 0, &err)) < 0) {
        log_notice("%s", err.text);
        _exit(EXIT_REFUSED);
    }
    dup2(fd, STDIN_FILENO);
    struct strings command = {0};
    batch_script_command(runner->script, batch_spool_path(BATCH_SCRIPT_FILE), start->shell,
                         &command);
    strings_add_all(&command, &start->arguments);
    become_command(runner, command.items);
}

/* Users look for that line. Mail is
 * sent at once, since we are killed along with a script that ignores TERM. */
static void note_abort(struct runner *runner)
{
    const struct batch_job *job = &runner->job;

    AUTO_TEXT struct text line = {0};
    job->dialect->explain_abort(job, &line);
    IGNORE(fd_write_all(runner->files[BATCH_ERRORS].fd, text_get(&line), line.length, NULL));
    batch_mail(job, BATCH_ABORTED, 0);
}

/* A job's signal goes to each of its processes, so most need no passing on. A foreground job's
 * supervisor queues for us alone those that its client got. */
static void take_signal(struct runner *runner, pid_t command, const siginfo_t *info)
{
    bool is_supervisors = batch_signal_is_supervisors(info);
    if (info->si_signo == SIGNAL_TARGETED)
        batch_target_signal(job_signal_unpack(info->si_int));
    else if (!runner->script && is_supervisors && info->si_code == SI_QUEUE && command)
        kill(command, info->si_signo);
    if (info->si_signo != SIGTERM || !runner->script)
        return;
    if (!runner->aborted)
        note_abort(runner);
    runner->aborted = true;
    runner->stopped = runner->stopped || is_supervisors;
}

/* Returns the command's wait status. Any other child is an orphan of the job's. */
static int await_command(struct runner *runner, pid_t command)
{
    sigset_t awaited;
    sigprocmask(SIG_SETMASK, NULL, &awaited);
    for (int result = 0;;) {
        int status = 0;
        for (pid_t child; command && (child = waitpid(-1, &status, WNOHANG)) > 0;) {
            result = child == command ? status : result;
            command = child == command ? 0 : command;
        }
        siginfo_t info;
        if (sigtimedwait(&awaited, &info, command ? NULL : &(struct timespec){0}) > 0)
            take_signal(runner, command, &info);
        else if (!command)
            return result;
    }
}

/* A shell dies of TERM at once, while the program that it started may still be saving its work, and
 * writing to the job's output. */
static void await_descendants(const struct runner *runner)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);

    for (;;) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            ;
        if (batch_signal_descendants(0) <= (runner->copier_pid > 0))
            return;
        sigtimedwait(&children, NULL, &(struct timespec){.tv_sec = 1});
    }
}

/* Returns our socket to it. */
static int start_copier(pid_t *pid, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, errno, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    if ((*pid = fork()) != 0)
        return *pid < 0 ? error_errno(err, errno, "cannot start a process") : fd_take(&ours);
    fd_close(&ours);
    output_copy(fd_take(&theirs));
    _exit(0);
}

/* Returns the script's wait status. */
static int run_script(struct runner *runner, struct error *err)
{
    if (!runner->script)
        return error_set(err, ERROR_INVALID, "the job has no script");
    if (runner_lead(runner, err) < 0)
        return -1;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    batch_outputs_open(&runner->start, runner->files);
    runner->copier = start_copier(&runner->copier_pid, err);
    pid_t script = runner->copier < 0 ? -1 : fork();
    if (script == 0)
        become_script(runner);
    int status = runner->copier < 0 ? -1
                 : script < 0       ? error_errno(err, errno, "cannot start a process")
                                    : 0;
    if (script > 0) {
        batch_mail(&runner->job, BATCH_BEGUN, 0);
        status = await_command(runner, script);
    }
    if (runner->stopped)
        await_descendants(runner);
    if (runner->copier >= 0) {
        output_finish(runner->copier, NULL);
        waitpid(runner->copier_pid, NULL, 0);
    }
    batch_outputs_close(runner->files);
    if (script > 0)
        batch_mail(&runner->job, BATCH_ENDED, status);
    return status;
}

static int conclude(int wait_status, const struct error *err)
{
    if (wait_status < 0) {
        log_notice("%s", err->text);
        return EXIT_REFUSED;
    }
    if (WIFSIGNALED(wait_status))
        exit_by_signal(WTERMSIG(wait_status));
    return exit_code_of(wait_status);
}

int batch_run_job(const struct batch_dialect *dialect)
{
    batch_signals_block_all();
    struct error err;
    struct runner runner;
    int status = runner_open(&runner, dialect, STDIN_FILENO, &err);
    if (status == 0)
        status = runner.job.rank > 0 ? batch_task_server_serve(&runner.job, &err)
                                     : run_script(&runner, &err);
    runner_clear(&runner);
    return conclude(status, &err);
}

static int run_interactively(struct runner *runner, char *const *words, struct error *err)
{
    if (runner_lead(runner, err) < 0)
        return -1;
    AUTO_STRINGS struct strings command = {0};
    if (runner->start.reads_profile || !*words)
        strings_add(&command, runner->start.shell);
    for (; *words; words++)
        strings_add(&command, *words);
    pid_t child = fork();
    if (child == 0)
        become_command(runner, command.items);
    if (child < 0)
        return error_errno(err, errno, "cannot start a process");

    /* Ctrl-Z stops this process along with the command, so that the caller's shell sees it. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    return await_command(runner, child);
}

int batch_run_lead(const struct batch_dialect *dialect, const char *manifest_fd, char *const *words)
{
    batch_signals_block_all();
    struct error err;
    struct runner runner;
    int64_t number = -1;
    IGNORE(integer_parse(manifest_fd, 0, INT32_MAX, &number, NULL));
    int result = runner_open(&runner, dialect, (int)number, &err);
    close((int)number);
    result = result < 0 ? -1 : run_interactively(&runner, words, &err);
    runner_clear(&runner);
    return conclude(result, &err);
}
