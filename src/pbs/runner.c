#include "pbs/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "launch/command.h"
#include "launch/output.h"
#include "pbs/directives.h"
#include "pbs/login.h"
#include "pbs/mail.h"
#include "pbs/spool.h"
#include "pbs/task_server.h"

/* One output file. Torque copies it into place only at the end, so scripts may make its folder
 * themselves. Until the file can be opened, output goes to a temporary file. */
struct output_file {
    char *path;
    int fd;
    bool is_temporary;
};

static int open_output(const char *path)
{
    const char *attempt = getenv("GPULOT_ATTEMPT");
    int fresh = attempt && !string_equal(attempt, "1") ? 0 : O_TRUNC;
    return open(path, O_WRONLY | O_CREAT | fresh | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
}

/* If no temporary file can be made either, the stream goes to the job's log. */
static void output_open(struct output_file *file)
{
    file->fd = open_output(file->path);
    if (file->fd >= 0)
        return;
    log_notice("cannot write to %s yet: %s", file->path, strerror(errno));
    char temporary[] = "/var/tmp/gpulot-pbs-XXXXXX";
    file->fd = mkostemp(temporary, O_APPEND | O_CLOEXEC);
    file->is_temporary = file->fd >= 0 && unlink(temporary) == 0;
}

static int copy_temporary(int temporary, int target, struct error *err)
{
    char buffer[1 << 16];
    ssize_t length;
    for (off_t at = 0; (length = pread(temporary, buffer, sizeof buffer, at)) > 0; at += length) {
        if (fd_write_all(target, buffer, (size_t)length, err) < 0)
            return -1;
    }
    return length < 0 ? error_errno(err, errno, "the spool") : 0;
}

static void output_close(struct output_file *file)
{
    struct error err;
    AUTO_CLOSE int target = file->is_temporary ? open_output(file->path) : -1;
    if (file->is_temporary && (target < 0 ? error_errno(&err, errno, "%s", file->path)
                                          : copy_temporary(file->fd, target, &err)) < 0) {
        log_notice("%s; here is what was meant for it:", err.text);
        IGNORE(copy_temporary(file->fd, STDERR_FILENO, NULL));
    }
    fd_close(&file->fd);
    free(file->path);
}

static void open_outputs(const struct pbs_job *job, struct output_file files[PBS_STREAM_COUNT])
{
    AUTO_TEXT struct text environment = {0};
    environment_capture(&environment);
    for (enum pbs_stream stream = 0; stream < PBS_STREAM_COUNT; stream++) {
        files[stream] = (struct output_file){pbs_job_path(job, stream, &environment), .fd = -1};
        if (stream == PBS_ERRORS && string_equal(files[stream].path, files[PBS_OUTPUT].path))
            files[stream].fd = fcntl(files[PBS_OUTPUT].fd, F_DUPFD_CLOEXEC, 0);
        else
            output_open(&files[stream]);
    }
}

static _Noreturn void become_script(const struct pbs_job *job, const json_t *manifest,
                                    const struct pbs_spool *spool, const struct output_file *files,
                                    int copier)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(files[PBS_OUTPUT].fd, STDOUT_FILENO);
    dup2(files[PBS_ERRORS].fd, STDERR_FILENO);
    struct error err;
    if (output_hand_over(copier, -1, 0, &err) < 0) {
        log_notice("%s", err.text);
        _exit(EXIT_REFUSED);
    }
    AUTO_FREE char *shell = pbs_login_shell(&job->options);
    AUTO_FREE char *script = json_get_bytes(manifest, "script");
    AUTO_STRINGS struct strings command = {0};
    pbs_script_command(script, spool->script, shell, &command);
    const char *arguments = pbs_option_value(&job->options, "F");
    IGNORE(pbs_words_split(arguments ? arguments : "", &command, NULL));
    _exit(pbs_login(shell, command.items));
}

/* Users look for this line. We can tell a walltime kill only from our age, in whole seconds. */
static void note_walltime(const json_t *manifest, int errors_fd)
{
    int64_t limit_s = json_get_integer(manifest, "time_limit_s", 0);
    if (limit_s && ticks_age_s(process_identify(getpid()).start_ticks) + 1 >= limit_s)
        dprintf(errors_fd, "=>> PBS: job killed: walltime exceeded limit %" PRId64 "\n", limit_s);
}

/* A job's signal goes to each of its processes, so we need not forward it. Abort mail is sent at
 * once, since we are killed along with a script that ignores TERM. */
static int await_script(const struct pbs_job *job, const json_t *manifest, pid_t script,
                        int errors_fd)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    int status = 0;
    for (bool aborted = false, ended = false;;) {
        ended = ended || waitpid(script, &status, WNOHANG) != 0;
        int signal = sigtimedwait(&awaited, NULL, ended ? &(struct timespec){0} : NULL);
        if (signal == SIGTERM && !aborted) {
            note_walltime(manifest, errors_fd);
            pbs_mail(job, PBS_ABORTED, 0);
        }
        aborted = aborted || signal == SIGTERM;
        if (ended && signal < 0)
            return status;
    }
}

int pbs_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? PBS_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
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
static int run_script(const struct pbs_job *job, const json_t *manifest, struct error *err)
{
    AUTO_SPOOL struct pbs_spool spool = PBS_NO_SPOOL;
    if (pbs_spool_create(&spool, job, manifest, err) < 0 ||
        (pbs_job_spans(job) && pbs_task_server_detach(err) < 0))
        return -1;
    struct output_file files[PBS_STREAM_COUNT];
    open_outputs(job, files);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    pid_t copier_pid = 0;
    AUTO_CLOSE int copier = start_copier(&copier_pid, err);
    pid_t script = copier < 0 ? -1 : fork();
    if (script == 0)
        become_script(job, manifest, &spool, files, copier);
    int status = copier < 0   ? -1
                 : script < 0 ? error_errno(err, errno, "cannot start a process")
                              : 0;
    if (script > 0) {
        pbs_mail(job, PBS_BEGUN, 0);
        status = await_script(job, manifest, script, files[PBS_ERRORS].fd);
    }
    if (copier >= 0) {
        output_finish(copier, NULL);
        waitpid(copier_pid, NULL, 0);
    }
    for (enum pbs_stream stream = 0; stream < PBS_STREAM_COUNT; stream++)
        output_close(&files[stream]);
    if (script > 0)
        pbs_mail(job, PBS_ENDED, pbs_exit_status(status));
    return status;
}

/* Returns 0, as a wait status. */
static int run_task_server(const struct pbs_job *job, const json_t *manifest, struct error *err)
{
    AUTO_SPOOL struct pbs_spool spool = PBS_NO_SPOOL;
    return pbs_spool_create(&spool, job, manifest, err) < 0 ? -1 : pbs_task_server_serve(err);
}

void pbs_die_of(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

int pbs_run_job(void)
{
    AUTO_JSON json_t *manifest = isatty(STDIN_FILENO) ? NULL : json_loadf(stdin, 0, NULL);
    AUTO_JOB struct pbs_job job;
    pbs_job_read(&job, manifest);
    bool leads = json_get_integer(manifest, "rank", 0) == 0;
    if (!job.directory || (leads && !json_is_string(json_object_get(manifest, "script")))) {
        log_notice("only gpulotd runs 'job', for a script that qsub gave it");
        return EXIT_REFUSED;
    }
    struct error err;
    int status = (leads ? run_script : run_task_server)(&job, manifest, &err);
    if (status < 0) {
        log_notice("%s", err.text);
        return EXIT_REFUSED;
    }
    if (WIFSIGNALED(status))
        pbs_die_of(WTERMSIG(status));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_REFUSED;
}
