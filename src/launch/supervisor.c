#include "launch/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "claim/claim.h"
#include "launch/job_folder.h"
#include "launch/output.h"

#define SIGNAL_CLIENT_DIED (SIGRTMIN + 3)

/* Time for a helper such as the tee of `cmd > >(tee log)` to finish by itself. */
#define SETTLE_MS 100
#define POLL_MS 20
#define POLL_MOST_MS 1000
/* A signal sent to the whole process group reaches us and the client within this. */
#define SAME_SIGNAL_MS 1000
#define REPORT_WAIT_S 10
#define REPORT_TRIES 5
/* How long before its time limit someone at a terminal is told, at most. */
#define NOTICE_MOST_S 300
#define NEVER INT64_MAX

struct supervisor {
    const struct foreground *foreground;
    int status_fd;
    struct tree tree;
    pid_t command;   /* 0 once it is reaped */
    int wait_status; /* the command's */
    enum end_cause cause;
    const struct launch_request *launch;
    int64_t began_ms, limit_s, grace_ms;
    int64_t notice_at_ms, warn_at_ms, limit_at_ms, kill_at_ms; /* each may be NEVER */
    bool warned;
    char *note; /* for the job's owner, or NULL */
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

static void set_limit(struct supervisor *s, int64_t limit_s)
{
    if (s->cause != END_NONE || limit_s == s->limit_s)
        return;
    const struct time_warning *warning = &s->launch->warning;
    s->limit_s = limit_s;
    s->limit_at_ms = limit_s ? s->began_ms + limit_s * 1000 : NEVER;
    s->warn_at_ms =
        limit_s && warning->signal.number ? s->limit_at_ms - warning->lead_s * 1000 : NEVER;
    bool is_watched = limit_s && s->foreground && isatty(STDERR_FILENO);
    s->notice_at_ms =
        is_watched ? s->limit_at_ms - MIN(limit_s * 1000 / 2, NOTICE_MOST_S * 1000) : NEVER;
}

static void send_targeted(const struct supervisor *s, int packed)
{
    if (s->command && s->launch->manifest)
        sigqueue(s->command, SIGNAL_TARGETED, (union sigval){.sival_int = packed});
}

/* A signal such as USR1 would kill the shell that wraps a program, and the program's helpers. So it
 * goes only to the processes that handle it, if any does. */
static void send_warning(struct supervisor *s)
{
    if (s->launch->warning.signal.target) {
        send_targeted(s, job_signal_pack(s->launch->warning.signal));
        return;
    }
    int signal = s->launch->warning.signal.number;
    size_t handlers = 0;
    tree_signal(&s->tree, 0);
    for (size_t i = 0; i < s->tree.member_count; i++) {
        if (!process_catches(s->tree.members[i].pid, signal))
            continue;
        process_signal(s->tree.members[i], signal);
        handlers++;
    }
    if (!handlers)
        tree_signal(&s->tree, signal);
}

static void warn_of_limit(struct supervisor *s)
{
    if (!s->warned)
        status_file_warned(s->status_fd);
    s->warned = true;
    s->warn_at_ms = NEVER;
    send_warning(s);
}

/* The terminal may be raw, and is in the middle of any line. */
static void give_notice(struct supervisor *s)
{
    int64_t left_s = (s->limit_at_ms - clock_steady_ms() + 999) / 1000;
    s->notice_at_ms = NEVER;
    dprintf(STDERR_FILENO,
            "\r\ngpulot: job %s reaches its time limit in %s; 'gpulot update %s --time +1h' adds "
            "an hour\r\n",
            s->launch->id.text, age_label(MAX(left_s, 1)).text, s->launch->id.text);
}

static void warn_of_idleness(const struct supervisor *s, int64_t left_s)
{
    AUTO_FREE char *words = xasprintf(
        "warning: the cards of job %s are idle, and it will be ended in %s unless it uses one",
        s->launch->id.text, age_label(MAX(left_s, 1)).text);
    const char *newline = isatty(STDERR_FILENO) ? "\r\n" : "\n";
    if (s->foreground)
        dprintf(STDERR_FILENO, "%sgpulot: %s%s", newline, words, newline);
    else
        output_add_note(s->launch->copier, words);
}

static void begin_ending(struct supervisor *s, enum end_cause cause, bool by_warning)
{
    if (s->cause != END_NONE)
        return;
    s->cause = cause;
    s->notice_at_ms = s->warn_at_ms = s->limit_at_ms = NEVER;
    s->kill_at_ms = clock_steady_ms() +
                    (cause == END_ABANDONED ? MIN(s->grace_ms, LEFTOVER_GRACE_MS) : s->grace_ms);
    if (cause == END_TIME_LIMIT)
        status_file_time_limit(s->status_fd, s->limit_s);
    status_file_clearing(s->status_fd);
    if (by_warning)
        send_warning(s);
    else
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
        sigqueue(s->command, signal, (union sigval){0});
}

static void take_signal(struct supervisor *s, const siginfo_t *info)
{
    if (info->si_signo == SIGNAL_STOP_JOB)
        begin_ending(s, END_STOPPED, false);
    else if (info->si_signo == SIGNAL_PREEMPT_JOB)
        begin_ending(s, END_STOPPED, s->launch->warning.signal.number != 0);
    else if (info->si_signo == SIGNAL_SET_LIMIT)
        set_limit(s, (unsigned)info->si_int);
    else if (info->si_signo == SIGNAL_WARN_OF_IDLENESS)
        warn_of_idleness(s, info->si_int);
    else if (info->si_signo == SIGNAL_CLIENT_DIED)
        begin_ending(s, END_ABANDONED, false);
    else if (info->si_signo == SIGNAL_TARGETED)
        send_targeted(s, info->si_int);
    else if (info->si_signo == SIGNAL_FORWARD)
        forward(s, info->si_int);
    else if (info->si_signo == SIGTERM && !s->foreground)
        begin_ending(s, END_INTERRUPTED, false);
    else
        s->got_at_ms[info->si_signo] = clock_steady_ms();
}

static void watch_command(struct supervisor *s)
{
    for (int64_t pause_ms = POLL_MS; s->command;) {
        siginfo_t info;
        int64_t next_ms = MIN(s->notice_at_ms, s->warn_at_ms);
        next_ms = MIN(next_ms, s->limit_at_ms);
        if (await_signal(MIN(next_ms, s->kill_at_ms), &info)) {
            take_signal(s, &info);
        } else if (clock_steady_ms() >= s->warn_at_ms) {
            warn_of_limit(s);
        } else if (clock_steady_ms() >= s->notice_at_ms) {
            give_notice(s);
        } else if (clock_steady_ms() >= s->limit_at_ms) {
            begin_ending(s, END_TIME_LIMIT, false);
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
        size_t count = s->tree.member_count;
        supervisor_clear_tree(&s->tree, MIN(s->grace_ms, LEFTOVER_GRACE_MS));
        if (count)
            s->note = xasprintf("the command left %zu process%s running, and %s ended with the job",
                                count, count == 1 ? "" : "es", count == 1 ? "it was" : "they were");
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
 * round trip. But `run` must report the end and wait if the daemon has a compute mode to restore,
 * has to scan the cards because the command failed, or has closed the connection. */
static bool hanging_up_will_do(const struct supervisor *s)
{
    return s->foreground && !s->launch->report_always && s->wait_status == 0 &&
           poll(&(struct pollfd){.fd = s->foreground->socket}, 1, 0) == 0;
}

/* A child does it as the job's owner, since the owner controls what is in that folder. */
static void remove_folder(const struct launch_request *launch)
{
    pid_t child = fork();
    if (child == 0) {
        struct error err;
        if (command_become_user(&launch->credential, &err) < 0 ||
            job_folder_remove(launch->folder, &err) < 0)
            log_notice("job %s: %s", launch->id.text, err.text);
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
}

static bool told_to_go(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

_Noreturn void supervise(const struct instance *instance, struct launch_request *launch,
                         const struct foreground *foreground)
{
    struct supervisor s = {
        .foreground = foreground,
        .status_fd = launch_status_fd(launch),
        .launch = launch,
        .began_ms = clock_steady_ms(),
        .limit_s = UNKNOWN,
        .kill_at_ms = NEVER,
        .grace_ms = launch->grace_s * 1000,
    };
    set_limit(&s, launch->time_limit_s);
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
    if (!foreground)
        output_finish(launch->copier, s.note);
    else if (s.note)
        log_notice("%s", s.note);
    if (launch->is_notice)
        _exit(0);
    if (launch->folder)
        remove_folder(launch);
    /* At a shutdown the command may get its TERM a moment before we get ours. */
    if (s.cause == END_NONE)
        s.cause = !foreground && s.wait_status && told_to_go() ? END_INTERRUPTED : END_NATURAL;
    status_file_end(s.status_fd, s.cause, s.wait_status);
    status_file_put_back(s.status_fd);

    prctl(PR_SET_CHILD_SUBREAPER, 0);
    if (hanging_up_will_do(&s)) {
        for (size_t i = 1; i < launch->fd_count; i++)
            claim_release(launch->fds[i]);
    } else if (s.cause != END_INTERRUPTED) {
        supervisor_report(instance, launch);
    }
    _exit(0);
}
