#include "launch/launcher.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/helper.h"

#define SEND_WAIT_S 5

static int start(struct launcher *launcher, const struct instance *instance,
                 const struct cgroups *cgroups, struct error *err)
{
    char *argv[] = {"gpulot-supervisor", instance->system ? "--system" : "--private", NULL};
    pid_t pid = 0;
    int socket = helper_start(argv, 0, &pid, err);
    if (socket < 0)
        return -1;
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_WAIT_S},
               sizeof(struct timeval));
    *launcher = (struct launcher){pid, socket};
    if (cgroups && cgroups_move_launcher(cgroups, pid, err) < 0) {
        launcher_stop(launcher);
        return -1;
    }
    return 0;
}

int launcher_send(struct launcher *launcher, const struct instance *instance,
                  const struct cgroups *cgroups, struct message *request, struct error *err)
{
    if (launcher->pid && waitpid(launcher->pid, NULL, WNOHANG) != 0) {
        close(launcher->socket);
        *launcher = (struct launcher){0};
    }
    if (!launcher->pid && start(launcher, instance, cgroups, err) < 0)
        return -1;
    if (message_send(launcher->socket, request, err) == 0)
        return 0;
    launcher_stop(launcher);
    return error_wrap(err, "gpulot-supervisor");
}

void launcher_stop(struct launcher *launcher)
{
    if (!launcher->pid)
        return;
    /* A request that it has not read dies with it, and reads as a job that never began. */
    close(launcher->socket);
    kill(launcher->pid, SIGKILL);
    waitpid(launcher->pid, NULL, 0);
    *launcher = (struct launcher){0};
}
