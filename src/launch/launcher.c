#include "launch/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define SEND_WAIT_S 5

static int start(struct launcher *launcher, const struct site *site, const struct cgroups *cgroups,
                 struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, errno, "cannot start gpulot-supervisor");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_WAIT_S},
               sizeof(struct timeval));

    AUTO_FREE char *program = path_beside_program("gpulot-supervisor");
    char *argv[] = {program, site->system ? "--system" : "--private", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
    pid_t pid = 0;
    int errnum = posix_spawn(&pid, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errnum)
        return error_errno(err, errnum, "cannot start %s", program);
    *launcher = (struct launcher){pid, fd_take(&ours)};
    if (cgroups && cgroups_shelter(cgroups, pid, err) < 0) {
        launcher_stop(launcher);
        return -1;
    }
    return 0;
}

int launcher_send(struct launcher *launcher, const struct site *site, const struct cgroups *cgroups,
                  struct message *order, struct error *err)
{
    if (launcher->pid && waitpid(launcher->pid, NULL, WNOHANG) != 0) {
        close(launcher->socket);
        *launcher = (struct launcher){0};
    }
    if (!launcher->pid && start(launcher, site, cgroups, err) < 0)
        return -1;
    if (message_send(launcher->socket, order, err) == 0)
        return 0;
    launcher_stop(launcher);
    return error_wrap(err, "gpulot-supervisor");
}

void launcher_stop(struct launcher *launcher)
{
    if (!launcher->pid)
        return;
    /* An order that it has not read dies with it, and reads as a job that never began. */
    close(launcher->socket);
    kill(launcher->pid, SIGKILL);
    waitpid(launcher->pid, NULL, 0);
    *launcher = (struct launcher){0};
}
