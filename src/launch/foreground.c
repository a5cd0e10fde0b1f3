#include "launch/foreground.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/units.h"

/* Those that stop a process are left alone: the terminal sends them to the whole group. */
static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                SIGUSR1, SIGUSR2, SIGALRM, SIGCONT};

static void relay_until_exit(pid_t supervisor, bool *interrupted)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < ARRAY_LEN(forwarded); i++)
        sigaddset(&awaited, forwarded[i]);
    for (;;) {
        siginfo_t info;
        int signal = sigwaitinfo(&awaited, &info);
        if (signal == SIGCHLD && waitpid(supervisor, NULL, WNOHANG) != 0)
            return;
        if (signal < 0 || signal == SIGCHLD || info.si_pid == supervisor)
            continue;
        *interrupted = *interrupted || (signal == SIGINT && info.si_code == SI_KERNEL);
        sigqueue(supervisor, SIGNAL_FORWARD, (union sigval){.sival_int = signal});
    }
}

/* The supervisor was killed, and its children are now ours. */
static void take_over(const struct site *site, struct message *order, struct record *record)
{
    AUTO_TREE struct tree tree = {.reaper = getpid(),
                                  .owner = UNKNOWN,
                                  .since_ticks = record->supervisor.start_ticks,
                                  .manager = site->key};
    record_clearing(order_record_fd(order));
    supervisor_clear_tree(&tree, LEFTOVER_GRACE_MS);
    record_end(order_record_fd(order), record->exited ? END_NATURAL : END_UNWATCHED,
               record->wait_status);
    record_read_fd(order_record_fd(order), record);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    supervisor_report(site, order);
}

int foreground_run(const struct site *site, int socket, struct message *order, char **argv,
                   struct record *record, bool *interrupted, struct error *err)
{
    struct foreground foreground = {.client = getpid(), .socket = socket, .argv = argv};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &foreground.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &foreground.on_child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    environment_capture(&order->attachment);
    AUTO_STRINGS struct strings changes = {0};
    site_variables(site, &changes);
    environment_change(&order->attachment, &changes);

    pid_t supervisor = fork();
    if (supervisor < 0)
        return error_errno(err, errno, "cannot start a process");
    if (supervisor == 0)
        supervise(site, order, &foreground);

    supervisor_leave_streams();
    sigdelset(&all, SIGTSTP);
    sigdelset(&all, SIGTTIN);
    sigdelset(&all, SIGTTOU);
    sigprocmask(SIG_SETMASK, &all, NULL);
    relay_until_exit(supervisor, interrupted);

    record_read_fd(order_record_fd(order), record);
    if (record->cause == END_NONE && record->supervisor.pid)
        take_over(site, order, record);
    if (record->command.pid)
        return 0;
    return error_set(err, ERROR_SYSTEM, "%s",
                     *record->problem ? record->problem : "the job could not be started");
}
