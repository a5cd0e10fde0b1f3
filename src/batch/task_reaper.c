#include "batch/task_reaper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "batch/dialect.h"
#include "batch/label.h"
#include "batch/signals.h"
#include "launch/command.h"

/* Between looks at what a task has left running. */
#define LOOK_MS 100

struct reaper {
    pid_t parent, task; /* the second is 0 once it has ended */
    int signals, wait_status;
    struct batch_labelled streams[BATCH_STREAM_COUNT];
    bool had_term; /* and so had the task's processes */
    bool stopped;  /* by the job's supervisor, which will send KILL when the grace is over */
};

/* Whoever sends a signal that ends a task sends it to the task's processes too. */
static void take_signal(struct reaper *reaper, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    if (reaper->task && (pid_t)info->ssi_pid == reaper->parent && !batch_signal_ends(signal))
        kill(reaper->task, signal);
    if (signal != SIGTERM)
        return;
    if (getppid() != reaper->parent && !reaper->had_term)
        batch_signal_descendants(SIGTERM);
    reaper->had_term = true;
    reaper->stopped = reaper->stopped ||
                      batch_signal_is_supervisors(
                          &(siginfo_t){.si_code = info->ssi_code, .si_pid = (pid_t)info->ssi_pid});
}

/* Returns whether any child is left. */
static bool follow(struct reaper *reaper, int timeout_ms)
{
    struct pollfd ready[] = {{reaper->streams[0].source, .events = POLLIN},
                             {reaper->streams[1].source, .events = POLLIN},
                             {reaper->signals, .events = POLLIN}};
    poll(ready, ARRAY_LEN(ready), timeout_ms);
    for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++) {
        if (ready[i].revents)
            batch_label_copy(&reaper->streams[i]);
    }
    for (struct signalfd_siginfo info; read(reaper->signals, &info, sizeof info) == sizeof info;)
        take_signal(reaper, &info);
    for (;;) {
        int status = 0;
        pid_t child = waitpid(-1, &status, WNOHANG);
        if (child <= 0)
            return child == 0;
        reaper->wait_status = child == reaper->task ? status : reaper->wait_status;
        reaper->task = child == reaper->task ? 0 : reaper->task;
    }
}

/* A shell dies of TERM at once, while the program that it started may still be saving its work. */
static void end_the_rest(struct reaper *reaper)
{
    if (!follow(reaper, 0) || !batch_signal_descendants(reaper->had_term ? 0 : SIGTERM))
        return;
    int64_t kill_at_ms = clock_steady_ms() + BATCH_GRACE_MS, look_at_ms = 0;
    while (follow(reaper, LOOK_MS)) {
        int64_t now_ms = clock_steady_ms();
        if (now_ms < look_at_ms)
            continue;
        look_at_ms = now_ms + LOOK_MS;
        if (!batch_signal_descendants(now_ms >= kill_at_ms && !reaper->stopped ? SIGKILL : 0))
            return;
    }
}

void batch_task_reaper(const char *label, int lock)
{
    batch_signals_block_all();
    pid_t parent = getppid();
    int pipes[BATCH_STREAM_COUNT][2] = {{-1, -1}, {-1, -1}};
    bool is_ready = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
                    (!label || (pipe2(pipes[BATCH_OUTPUT], O_CLOEXEC) == 0 &&
                                pipe2(pipes[BATCH_ERRORS], O_CLOEXEC) == 0));
    pid_t task = is_ready ? fork() : -1;
    if (task < 0) {
        log_notice("cannot start a task: %s", strerror(errno));
        _exit(EXIT_REFUSED);
    }
    if (task == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (label) {
            dup2(pipes[BATCH_OUTPUT][1], STDOUT_FILENO);
            dup2(pipes[BATCH_ERRORS][1], STDERR_FILENO);
        }
        return;
    }

    /* Whoever started us expects that an exec has closed their descriptors. */
    int kept[] = {pipes[BATCH_OUTPUT][0], pipes[BATCH_ERRORS][0], lock};
    process_keep_only(kept, ARRAY_LEN(kept));
    close(STDIN_FILENO);
    sigset_t all;
    sigfillset(&all);
    struct reaper reaper = {parent, task, signalfd(-1, &all, SFD_NONBLOCK),
                            .streams = {{label, kept[0], .target = STDOUT_FILENO},
                                        {label, kept[1], .target = STDERR_FILENO}}};
    while (reaper.task)
        follow(&reaper, -1);
    end_the_rest(&reaper);
    for (enum batch_stream i = 0; label && i < BATCH_STREAM_COUNT; i++)
        batch_label_finish(&reaper.streams[i]);
    batch_end_like(reaper.wait_status);
}
