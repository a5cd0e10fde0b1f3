#include "launch/foreground.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "launch/terminal.h"

static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                SIGALRM, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};

/* The supervisor tells us when the command stops, but cannot while it waits for it to be executed.
 */
static const struct timespec second_look = {.tv_nsec = 200000000};

static bool command_is_stopped(const struct launch_request *launch)
{
    struct status_file file;
    status_file_read_fd(launch_status_fd(launch), &file);
    return process_stopped(file.command);
}

/* A shell takes the terminal back when we stop, so we stop only once the command has. */
static void stop_with_command(const struct launch_request *launch, int signal)
{
    if (!command_is_stopped(launch))
        return;
    /* Raised while blocked, and then checked again: a CONT from here on cancels it. */
    raise(signal);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    if (command_is_stopped(launch))
        sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static void relay_until_exit(const struct launch_request *launch, pid_t supervisor,
                             bool *interrupted)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < ARRAY_LEN(forwarded); i++)
        sigaddset(&awaited, forwarded[i]);
    for (int stop_signal = 0;;) {
        siginfo_t info;
        int signal = sigtimedwait(&awaited, &info, stop_signal ? &second_look : NULL);
        if (signal == SIGCHLD && waitpid(supervisor, NULL, WNOHANG) != 0)
            return;
        if (signal > 0 && signal != SIGCHLD && info.si_pid != supervisor &&
            info.si_pid != getpid()) {
            *interrupted = *interrupted || (signal == SIGINT && info.si_code == SI_KERNEL);
            sigqueue(supervisor, SIGNAL_FORWARD, (union sigval){.sival_int = signal});
        }
        if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
            stop_signal = signal;
        if (stop_signal && signal != SIGCONT)
            stop_with_command(launch, stop_signal);
        if (signal < 0 || signal == SIGCONT)
            stop_signal = 0;
    }
}

/* The supervisor was killed, and its children are now ours. */
static void take_over(const struct instance *instance, struct launch_request *launch,
                      int64_t since_ticks, struct status_file *file)
{
    AUTO_TREE struct tree tree = {
        .reaper = getpid(), .owner = UNKNOWN, .since_ticks = since_ticks, .manager = instance->key};
    status_file_clearing(launch_status_fd(launch));
    supervisor_clear_tree(&tree, LEFTOVER_GRACE_MS);
    status_file_end(launch_status_fd(launch), file->exited ? END_NATURAL : END_UNWATCHED,
                    file->wait_status);
    status_file_read_fd(launch_status_fd(launch), file);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    supervisor_report(instance, launch);
}

int foreground_run(const struct instance *instance, int socket, struct launch_request *launch,
                   char **argv, struct status_file *file, bool *interrupted, struct error *err)
{
    struct foreground foreground = {.client = getpid(), .socket = socket, .argv = argv};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &foreground.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &foreground.on_child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    AUTO_TERMINAL struct terminal terminal = terminal_save();
    int64_t since_ticks = ticks_now();
    pid_t supervisor = fork();
    if (supervisor < 0)
        return error_errno(err, errno, "cannot start a process");
    if (supervisor == 0)
        supervise(instance, launch, &foreground);

    supervisor_leave_streams();
    relay_until_exit(launch, supervisor, interrupted);

    status_file_read_fd(launch_status_fd(launch), file);
    if (file->cause == END_NONE)
        take_over(instance, launch, since_ticks, file);
    if (file->cause != END_NATURAL || WIFSIGNALED(file->wait_status))
        terminal_restore(&terminal);
    if (file->command.pid)
        return 0;
    return error_set(err, ERROR_SYSTEM, "%s",
                     *file->problem ? file->problem : "the job could not be started");
}
