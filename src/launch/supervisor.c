#include "launch/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/client.h"
#include "base/clock.h"
#include "base/file.h"
#include "claim/claim.h"

#define SIGNAL_CLIENT_DIED (SIGRTMIN + 3)

/* Time for a helper such as the tee of `cmd > >(tee log)` to finish by itself. */
#define SETTLE_MS 100
#define POLL_MS 20
#define POLL_MOST_MS 1000
/* A signal sent to the whole process group reaches us and the client within this. */
#define SAME_SIGNAL_MS 1000
#define REPORT_WAIT_S 10
#define REPORT_TRIES 5
#define NEVER INT64_MAX

struct supervisor {
    const struct foreground *foreground;
    int status_fd;
    struct tree tree;
    pid_t command;   /* 0 once it is reaped */
    int wait_status; /* the command's */
    enum end_cause cause;
    int64_t limit_at_ms, kill_at_ms, grace_ms;
    bool client_stopped;
    int64_t got_at_ms[NSIG];
};

static bool await_signal(int64_t until_ms, siginfo_t *info)
{
    sigset_t all;
    sigfillset(&all);
    int64_t left_ms = MAX(0, until_ms - clock_steady_ms());
    struct timespec left = {left_ms / 1000, left_ms % 1000 * 1000000};
    return sigtimedwait(&all, info, until_ms == NEVER ? NULL : &left) > 0;
}

/* A shell watches the client, so the client stops and goes on as the command does. */
static void mirror_stop(struct supervisor *s, int signal)
{
    if (s->foreground && getppid() == s->foreground->client &&
        (signal != SIGCONT || s->client_stopped))
        kill(s->foreground->client, signal);
    s->client_stopped = signal != SIGCONT;
}

/* Returns whether any child is left. */
static bool reap(struct supervisor *s)
{
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0) {
        if (child != s->command)
            continue;
        mirror_stop(s, WIFSTOPPED(status) ? WSTOPSIG(status) : SIGCONT);
        if (WIFEXITED(status) || WIFSIGNALED(status)) {
            s->command = 0;
            s->wait_status = status;
        }
    }
    return child == 0;
}

static void begin_ending(struct supervisor *s, enum end_cause cause)
{
    if (s->cause != END_NONE)
        return;
    s->cause = cause;
    s->limit_at_ms = NEVER;
    s->kill_at_ms = clock_steady_ms() +
                    (cause == END_ABANDONED ? MIN(s->grace_ms, LEFTOVER_GRACE_MS) : s->grace_ms);
    status_file_clearing(s->status_fd);
    tree_signal(&s->tree, SIGTERM);
}

/* We share the client's process group. A signal that we got too was sent to the group, as Ctrl-C
 * is, and the command has it already. */
static void forward(struct supervisor *s, int signal)
{
    if (signal <= 0 || signal >= NSIG || !s->command)
        return;
    int64_t got_at_ms = s->got_at_ms[signal];
    bool to_group = got_at_ms && clock_steady_ms() - got_at_ms < SAME_SIGNAL_MS;
    s->got_at_ms[signal] = 0;
    if (!to_group || getpgid(s->command) != getpgrp())
        kill(s->command, signal);
}

static void take_signal(struct supervisor *s, const siginfo_t *info)
{
    if (info->si_signo == SIGNAL_STOP_JOB)
        begin_ending(s, END_STOPPED);
    else if (info->si_signo == SIGNAL_CLIENT_DIED)
        begin_ending(s, END_ABANDONED);
    else if (info->si_signo == SIGNAL_FORWARD)
        forward(s, info->si_int);
    else if (info->si_signo == SIGTERM && !s->foreground)
        begin_ending(s, END_INTERRUPTED);
    else
        s->got_at_ms[info->si_signo] = clock_steady_ms();
}

static void watch_command(struct supervisor *s)
{
    for (int64_t pause_ms = POLL_MS; s->command;) {
        siginfo_t info;
        if (await_signal(MIN(s->limit_at_ms, s->kill_at_ms), &info)) {
            take_signal(s, &info);
        } else if (clock_steady_ms() >= s->limit_at_ms) {
            begin_ending(s, END_TIME_LIMIT);
        } else if (clock_steady_ms() >= s->kill_at_ms) {
            tree_signal(&s->tree, SIGKILL);
            s->kill_at_ms = clock_steady_ms() + pause_ms;
            pause_ms = MIN(2 * pause_ms, POLL_MOST_MS);
        }
        reap(s);
    }
}

/* Returns whether no child is left by `until_ms`. */
static bool await_children(int64_t until_ms)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    for (;;) {
        pid_t child;
        while ((child = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
            ;
        int64_t left_ms = until_ms - clock_steady_ms();
        if (child < 0 || left_ms <= 0)
            return child < 0;
        sigtimedwait(&children, NULL, &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000});
    }
}

/* Returns whether the tree has gone by `until_ms`. A daemon that the job has started is a child,
 * and is not of the tree. One look can miss a process that forks and exits under it, so it takes
 * three. */
static bool await_tree(struct tree *tree, int signal, int64_t until_ms)
{
    int64_t pause_ms = signal ? 0 : POLL_MS;
    for (int empty_looks = 0; !await_children(MIN(clock_steady_ms() + pause_ms, until_ms));) {
        empty_looks = tree_signal(tree, signal) ? 0 : empty_looks + 1;
        if (empty_looks > 2)
            return true;
        if (clock_steady_ms() >= until_ms)
            return false;
        pause_ms = empty_looks || !pause_ms ? POLL_MS : MIN(2 * pause_ms, POLL_MOST_MS);
    }
    return true;
}

void supervisor_clear_tree(struct tree *tree, int64_t grace_ms)
{
    tree_signal(tree, SIGTERM);
    if (!await_tree(tree, 0, clock_steady_ms() + grace_ms))
        await_tree(tree, SIGKILL, NEVER);
}

static void clear_leftovers(struct supervisor *s)
{
    if (s->cause == END_NONE)
        status_file_exited(s->status_fd, s->wait_status);
    status_file_clearing(s->status_fd);
    if (s->cause != END_NONE) {
        if (!await_tree(&s->tree, 0, s->kill_at_ms))
            await_tree(&s->tree, SIGKILL, NEVER);
    } else if (!await_tree(&s->tree, 0, clock_steady_ms() + SETTLE_MS)) {
        supervisor_clear_tree(&s->tree, MIN(s->grace_ms, LEFTOVER_GRACE_MS));
    }
}

/* Returns false if the daemon died before it answered. */
static bool report_once(const struct instance *instance, const struct launch_request *launch)
{
    struct error err;
    AUTO_CLOSE int daemon = client_connect(instance, &err);
    if (daemon < 0 && !instance->system && access(instance->state_folder, F_OK) == 0 &&
        (err.kind == ERROR_CLOSED || launch->report_always))
        daemon = client_reach(instance, &err);
    if (daemon < 0)
        return true;
    setsockopt(daemon, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = REPORT_WAIT_S},
               sizeof(struct timeval));
    const char *id = launch->id.text;
    AUTO_MESSAGE struct message reply = {0},
                                request = {.body = json_pack("{ss ss}", "op", "ended", "id", id)};
    return (client_send(daemon, &request, &err) == 0 &&
            client_receive(daemon, &reply, &err) == 0) ||
           err.kind != ERROR_CLOSED;
}

/* The daemon also reads the status file by itself, so giving up loses nothing. */
void supervisor_report(const struct instance *instance, const struct launch_request *launch)
{
    for (int i = 0; i < REPORT_TRIES && !report_once(instance, launch); i++)
        ;
}

void supervisor_leave_streams(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static int start_command(struct supervisor *s, const struct instance *instance,
                         struct launch_request *launch, struct error *err)
{
    s->tree = (struct tree){
        .reaper = getpid(), .owner = UNKNOWN, .since_ticks = ticks_now(), .manager = instance->key};
    /* The command can hang before it is executed, opening its files, and the daemon must then be
     * able to find its supervisor. */
    if (status_file_supervisor(s->status_fd, err) < 0)
        return -1;
    s->command = command_start(instance, launch, s->foreground);
    return s->command < 0 ? error_errno(err, errno, "cannot start a process") : 0;
}

/* The daemon reads the status file when the client's connection closes, which spares `gpulot run` a
 * round trip. But a mode must be back before it returns, and a daemon that has gone must be found.
 */
static bool hanging_up_will_do(const struct foreground *foreground,
                               const struct launch_request *launch)
{
    return foreground && !launch->report_always &&
           poll(&(struct pollfd){.fd = foreground->socket}, 1, 0) == 0;
}

static bool told_to_go(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

_Noreturn void supervise(const struct instance *instance, struct launch_request *launch,
                         const struct foreground *foreground)
{
    int64_t limit_s = launch->time_limit_s;
    struct supervisor s = {
        .foreground = foreground,
        .status_fd = launch_status_fd(launch),
        .limit_at_ms = limit_s ? clock_steady_ms() + limit_s * 1000 : NEVER,
        .kill_at_ms = NEVER,
        .grace_ms = launch->grace_s * 1000,
    };
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (foreground &&
        (prctl(PR_SET_PDEATHSIG, SIGNAL_CLIENT_DIED) < 0 || getppid() != foreground->client))
        _exit(EXIT_REFUSED);

    struct error err;
    if (start_command(&s, instance, launch, &err) < 0) {
        status_file_problem(s.status_fd, err.text);
        _exit(EXIT_REFUSED);
    }
    if (foreground)
        supervisor_leave_streams();
    watch_command(&s);
    if (reap(&s))
        clear_leftovers(&s);
    tree_clear(&s.tree);
    /* At a shutdown the command may get its TERM a moment before we get ours. */
    if (s.cause == END_NONE)
        s.cause = !foreground && s.wait_status && told_to_go() ? END_INTERRUPTED : END_NATURAL;
    status_file_end(s.status_fd, s.cause, s.wait_status);
    status_file_put_back(s.status_fd);

    prctl(PR_SET_CHILD_SUBREAPER, 0);
    if (hanging_up_will_do(foreground, launch)) {
        for (size_t i = 1; i < launch->fd_count; i++)
            claim_release(launch->fds[i]);
    } else if (s.cause != END_INTERRUPTED) {
        supervisor_report(instance, launch);
    }
    _exit(0);
}
