#include "launch/helper.h"

#include <errno.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

int helper_start(char *const *argv, int flags, pid_t *pid, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0, ends) < 0)
        return error_errno(err, errno, "cannot start %s", argv[0]);
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    AUTO_FREE char *program = path_beside_program(argv[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
    int errnum = posix_spawn(pid, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return errnum ? error_errno(err, errnum, "cannot start %s", program) : fd_take(&ours);
}
