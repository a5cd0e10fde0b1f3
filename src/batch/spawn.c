#include "batch/spawn.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "base/map.h"
#include "batch/input.h"
#include "batch/task.h"
#include "batch/task_client.h"
#include "launch/command.h"
#include "launch/terminal.h"
#include "launch/tree.h"

#define NEVER INT64_MAX

/* A task on this host, or the task client for all of another host's. */
struct child {
    struct process process; /* none once it has ended */
    bool is_remote, reads_input;
    size_t *places; /* among the tasks */
    size_t count;
};

struct run {
    struct batch_spawn *spawn;
    struct batch_task *tasks;
    size_t count;
    int *statuses; /* by place, shared with the task clients */
    struct child *children;
    size_t child_count, running;
    struct batch_input input;
    struct terminal terminal;
    int64_t limit_at_ms, kill_at_ms, leave_at_ms;
    bool ending;
};

static void run_clear(struct run *run)
{
    if (run->statuses)
        munmap(run->statuses, run->count * sizeof *run->statuses);
    for (size_t i = 0; i < run->child_count; i++)
        free(run->children[i].places);
    free(run->children);
    batch_input_clear(&run->input);
    terminal_clear(&run->terminal);
}

static int group_by_child(struct run *run, struct error *err)
{
    AUTO(host_identity_clear) struct host_identity here = {0};
    if (host_identify(&here, err) < 0)
        return -1;
    run->children = xcalloc(run->count, sizeof *run->children);
    struct map clients = {0};
    for (size_t i = 0; i < run->count; i++) {
        const struct batch_task *task = &run->tasks[i];
        struct child *child = map_get(&clients, task->host);
        if (!child) {
            child = &run->children[run->child_count++];
            child->is_remote = !string_equal(task->host, here.name);
        }
        if (child->is_remote)
            map_put(&clients, task->host, child);
        child->reads_input = child->reads_input || json_get_bool(task->details, "reads_input");
        *ARRAY_PUSH(child->places, child->count) = i;
    }
    map_clear(&clients, NULL);
    return 0;
}

static _Noreturn void become_child(struct run *run, const struct child *child, size_t reader,
                                   pid_t parent)
{
    /* If we are killed, the tasks get TERM. */
    if (prctl(PR_SET_PDEATHSIG, child->is_remote ? BATCH_SIGNAL_RELAY : SIGTERM) == 0 &&
        getppid() != parent)
        _exit(EXIT_REFUSED);
    const struct batch_spawn *spawn = run->spawn;
    const struct batch_task *task = &run->tasks[*child->places];
    int input = batch_input_take(&run->input, reader);
    if (!child->is_remote)
        batch_task_become(spawn->dialect, spawn->command, task->slot, task->details, input,
                          spawn->lock);

    /* So that the client survives a KILL of our process group, and can end the tasks. */
    setsid();
    struct error err;
    const struct batch_remote_tasks remote = {spawn,        run->tasks,    child->places,
                                              child->count, run->statuses, input};
    if (batch_task_client_run(&remote, &err) < 0)
        log_notice("%s: %s", task->host, err.text);
    _exit(0);
}

static int start_children(struct run *run, struct error *err)
{
    size_t readers = 0;
    for (size_t i = 0; i < run->child_count; i++)
        readers += run->children[i].reads_input;
    if (batch_input_share(&run->input, STDIN_FILENO, readers, err) < 0)
        return -1;
    pid_t parent = getpid();
    readers = 0;
    for (struct child *child = run->children; child < run->children + run->child_count; child++) {
        pid_t pid = fork();
        if (pid == 0)
            become_child(run, child, child->reads_input ? readers : SIZE_MAX, parent);
        if (pid < 0)
            return error_errno(err, errno, "cannot start a process");
        child->process = process_identify(pid);
        readers += child->reads_input;
        run->running++;
    }
    batch_input_close(&run->input);
    return 0;
}

static void signal_tasks(const struct run *run, int signal, bool locals_too)
{
    for (const struct child *child = run->children; child < run->children + run->child_count;
         child++) {

        if (!child->process.pid)
            continue;
        if (child->is_remote)
            process_queue_signal(child->process, BATCH_SIGNAL_RELAY, signal);
        else if (locals_too && batch_signal_ends(signal))
            batch_signal_tree(child->process, signal);
        else if (locals_too)
            process_signal(child->process, signal);
    }
}

static void end_tasks(struct run *run)
{
    run->limit_at_ms = NEVER;
    if (run->ending)
        return;
    run->ending = true;
    run->kill_at_ms = clock_steady_ms() + BATCH_GRACE_MS;
    signal_tasks(run, SIGTERM, true);
}

/* A task client also sends CHLD when one of its tasks has ended. */
static void reap(struct run *run)
{
    for (struct child *child = run->children; child < run->children + run->child_count; child++) {
        int status = 0;
        if (!child->process.pid || waitpid(child->process.pid, &status, WNOHANG) == 0)
            continue;
        if (!child->is_remote)
            run->statuses[*child->places] = status;
        child->process = (struct process){0};
        run->running--;
    }
    for (size_t i = 0; run->spawn->ends_at_failure && i < run->count; i++) {
        if (run->statuses[i] > 0)
            end_tasks(run);
    }
}

static void take_signal(struct run *run, const siginfo_t *info)
{
    struct batch_spawn *spawn = run->spawn;
    int signal = info->si_signo;
    /* The terminal signals our whole process group, which has the local tasks. */
    bool from_terminal = info->si_code == SI_KERNEL,
         tasks_have_it = batch_signal_is_supervisors(info) ||
                         (info->si_code == SI_QUEUE && info->si_int == TREE_SIGNAL_MARK);
    if (!batch_signal_ends(signal)) {
        if (spawn->passes_user_signals && !tasks_have_it)
            signal_tasks(run, signal, true);
        return;
    }
    if (from_terminal && spawn->has_terminal && signal != SIGHUP)
        return;
    if (spawn->signal && !spawn->patience_ms && signal == SIGINT)
        signal_tasks(run, SIGKILL, true);
    else if (!tasks_have_it)
        signal_tasks(run, signal, !from_terminal);
    if (!spawn->signal && spawn->patience_ms)
        run->leave_at_ms = clock_steady_ms() + spawn->patience_ms;
    spawn->signal = spawn->signal ? spawn->signal : signal;
    run->ending = true;
}

static void await_children(struct run *run, const sigset_t *awaited)
{
    while (run->running && clock_steady_ms() < run->leave_at_ms) {
        int64_t next_ms = MIN(MIN(run->limit_at_ms, run->kill_at_ms), run->leave_at_ms);
        int64_t left_ms = MAX(next_ms - clock_steady_ms(), 0);
        struct timespec left = {left_ms / 1000, left_ms % 1000 * 1000000};
        siginfo_t info;
        int signal = sigtimedwait(awaited, &info, next_ms == NEVER ? NULL : &left);
        if (signal == SIGCHLD) {
            reap(run);
        } else if (signal > 0) {
            take_signal(run, &info);
        } else if (clock_steady_ms() >= run->limit_at_ms) {
            run->spawn->timed_out = true;
            end_tasks(run);
        } else if (clock_steady_ms() >= run->kill_at_ms) {
            run->kill_at_ms = NEVER;
            signal_tasks(run, SIGKILL, true);
        }
    }
}

/* A USR1 that is meant for the job's tasks must not kill their launcher. */
static void block_signals(sigset_t *awaited)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(awaited);
    sigaddset(awaited, SIGCHLD);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        /* Leave an ignored signal ignored, as under nohup. */
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(awaited, signals[i]);
    }
    sigset_t blocked = *awaited;
    sigaddset(&blocked, BATCH_SIGNAL_RELAY);
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

/* The terminal on the other host does the echoing and the editing. */
static void prepare_terminal(struct run *run)
{
    run->terminal = terminal_save();
    struct termios modes = run->terminal.modes;
    cfmakeraw(&modes);
    for (size_t i = 0; run->terminal.fd >= 0 && i < run->child_count; i++) {
        if (run->children[i].is_remote && run->children[i].reads_input)
            tcsetattr(run->terminal.fd, TCSADRAIN, &modes);
    }
}

int batch_spawn_run(struct batch_spawn *spawn, struct batch_task *tasks, size_t count,
                    struct error *err)
{
    AUTO(run_clear)
    struct run run = {spawn,
                      tasks,
                      count,
                      .terminal.fd = -1,
                      .kill_at_ms = NEVER,
                      .leave_at_ms = NEVER,
                      .limit_at_ms = spawn->time_limit_s
                                         ? clock_steady_ms() + spawn->time_limit_s * 1000
                                         : NEVER};
    void *shared = mmap(NULL, count * sizeof *run.statuses, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_errno(err, errno, "cannot hold the tasks' statuses");
    run.statuses = shared;
    for (size_t i = 0; i < count; i++)
        run.statuses[i] = UNKNOWN;
    if (group_by_child(&run, err) < 0)
        return -1;

    sigset_t awaited;
    block_signals(&awaited);
    if (spawn->has_terminal)
        prepare_terminal(&run);
    int result = start_children(&run, err);
    if (result == 0)
        await_children(&run, &awaited);
    terminal_restore(&run.terminal);
    for (size_t i = 0; i < count; i++)
        tasks[i].wait_status = run.statuses[i];
    return result;
}
