#include "base/site_command.h"

#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/environment.h"

/* posix_spawn waits for the exec, and the program may lie on a file server that has gone. So a
 * shell is started, and does the waiting. */
int site_command_start(struct site_command *command, const struct strings *argv,
                       const struct strings *changes, int input, int output, int64_t timeout_s,
                       struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, "/bin/sh,-c,exec \"$@\",gpulot", ',');
    strings_add_all(&words, argv);
    AUTO_TEXT struct text environment = {0};
    environment_capture(&environment);
    environment_change(&environment, changes);
    AUTO_FREE char **variables = environment_vector(&environment);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    pid_t pid = 0;
    int errnum = posix_spawn(&pid, words.items[0], &actions, &attributes, words.items, variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (errnum)
        return error_errno(err, errnum, "%s", words.items[0]);
    *command = (struct site_command){pid, (int)syscall(SYS_pidfd_open, pid, 0),
                                     .deadline_ms = clock_steady_ms() + timeout_s * 1000};
    return 0;
}

bool site_command_poll(struct site_command *command, struct error *failure)
{
    int status = 0;
    if (waitpid(command->pid, &status, WNOHANG) == 0) {
        /* It has not been reaped, so the number is still its group's. */
        if (!command->timed_out && clock_steady_ms() >= command->deadline_ms)
            command->timed_out = kill(-command->pid, SIGKILL) == 0;
        return false;
    }
    command->pid = 0;
    *failure = (struct error){0};
    if (status && command->timed_out)
        error_set(failure, ERROR_SYSTEM, "ran past its timeout, and was killed");
    else if (WIFSIGNALED(status))
        error_set(failure, ERROR_SYSTEM, "was killed by signal %d", WTERMSIG(status));
    else if (status)
        error_set(failure, ERROR_SYSTEM, "exited with status %d", WEXITSTATUS(status));
    return true;
}
