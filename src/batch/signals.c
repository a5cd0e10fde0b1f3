#include "batch/signals.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/instance.h"
#include "base/alloc.h"
#include "base/exit.h"
#include "base/file.h"
#include "batch/spool.h"
#include "launch/command.h"
#include "launch/tree.h"

/* Each process appends its own record, in one write. */
#define TARGETS_FILE "targets"

struct record {
    int64_t target, pid, start_ticks;
};

void batch_target_register(const struct batch_dialect *dialect, int target)
{
    if (dialect->pid_variable)
        setenv(dialect->pid_variable, integer_label(getpid()).text, true);
    AUTO_FREE char *path = batch_spool_path(TARGETS_FILE);
    AUTO_CLOSE int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    struct record record = {target, getpid(), process_identify(getpid()).start_ticks};
    IGNORE(write(fd, &record, sizeof record));
}

void batch_signal_tree(struct process process, int signal)
{
    /* They are found first, since they cannot be once their parent has gone. */
    AUTO_TREE struct tree tree = {.reaper = process.pid, .owner = UNKNOWN, .manager = ""};
    if (process_alive(process))
        tree_signal(&tree, 0);
    process_signal(process, signal);
    for (size_t i = 0; i < tree.member_count; i++)
        process_signal(tree.members[i], signal);
}

size_t batch_signal_descendants(int signal)
{
    AUTO_INSTANCE struct instance instance = {0};
    IGNORE(instance_find(&instance, INSTANCE_AS_CONFIGURED, NULL));
    AUTO_TREE struct tree tree = {.reaper = getpid(), .owner = UNKNOWN, .manager = instance.key};
    return tree_signal(&tree, signal);
}

void batch_target_signal(struct job_signal signal)
{
    AUTO_FREE char *path = batch_spool_path(TARGETS_FILE);
    FILE *file = path ? fopen(path, "re") : NULL;
    for (struct record record; file && fread(&record, sizeof record, 1, file) == 1;) {
        struct process process = {(pid_t)record.pid, record.start_ticks};
        bool is_meant = signal.target == BATCH_TO_STEPS ? record.target >= BATCH_FIRST_STEP
                                                        : record.target == signal.target;
        if (is_meant && signal.number == SIGKILL)
            batch_signal_tree(process, SIGKILL);
        else if (is_meant)
            process_signal(process, signal.number);
    }
    if (file)
        fclose(file);
}

bool batch_signal_ends(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
           signal == SIGKILL;
}

bool batch_signal_is_supervisors(const siginfo_t *info)
{
    const char *supervisor = getenv(BATCH_SUPERVISOR_VARIABLE);
    return supervisor && info->si_code != SI_KERNEL && info->si_pid == strtol(supervisor, NULL, 10);
}

void batch_signals_block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
}

void batch_signals_unblock_all(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

_Noreturn void batch_end_like(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        exit_by_signal(WTERMSIG(wait_status));
    _exit(WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : EXIT_REFUSED);
}
