#include "launch/launcher.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "launch/helper.h"

#define STALL_MS 5000

static int start(struct launcher *launcher, const struct instance *instance,
                 const struct cgroups *cgroups, struct error *err)
{
    char *argv[] = {"gpulot-supervisor", instance->system ? "--system" : "--private", NULL};
    pid_t pid = 0;
    int socket = helper_start(argv, 0, &pid, err);
    if (socket < 0)
        return -1;
    fcntl(socket, F_SETFL, O_NONBLOCK);
    *launcher = (struct launcher){pid, .socket = socket};
    if (cgroups && cgroups_move_launcher(cgroups, pid, err) < 0) {
        launcher_stop(launcher);
        return -1;
    }
    return 0;
}

static bool has_exited(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid;
}

int launcher_send(struct launcher *launcher, const struct instance *instance,
                  const struct cgroups *cgroups, struct message *request, struct error *err)
{
    if (launcher->pid && has_exited(launcher->pid))
        launcher_stop(launcher);
    struct frame frame = {0};
    if ((!launcher->pid && start(launcher, instance, cgroups, err) < 0) ||
        frame_pack(&frame, request, err) < 0)
        return -1;
    *ARRAY_PUSH(launcher->unsent, launcher->unsent_count) = frame;
    IGNORE(launcher_flush(launcher, NULL));
    return 0;
}

static int count_unread(const struct launcher *launcher)
{
    int bytes = 0;
    ioctl(launcher->socket, SIOCOUTQ, &bytes);
    return bytes;
}

int launcher_flush(struct launcher *launcher, struct error *err)
{
    if (!launcher_has_requests(launcher))
        return 0;
    int64_t now_ms = clock_steady_ms();
    if (!launcher->unread_bytes || count_unread(launcher) < launcher->unread_bytes)
        launcher->progress_ms = now_ms;
    size_t done = 0;
    int sent = 1;
    while (done < launcher->unsent_count &&
           (sent = frame_send(&launcher->unsent[done], launcher->socket, err)) > 0)
        done++;
    launcher->unsent_count -= done;
    if (done)
        memmove(launcher->unsent, launcher->unsent + done,
                launcher->unsent_count * sizeof *launcher->unsent);
    launcher->unread_bytes = count_unread(launcher);
    if (sent >= 0 && now_ms - launcher->progress_ms < STALL_MS)
        return 0;
    launcher_stop(launcher);
    return sent < 0 ? error_wrap(err, "gpulot-supervisor")
                    : error_set(err, ERROR_BUSY, "gpulot-supervisor has taken no job for %d s",
                                STALL_MS / 1000);
}

void launcher_stop(struct launcher *launcher)
{
    if (!launcher->pid)
        return;
    close(launcher->socket);
    kill(launcher->pid, SIGKILL);
    kill(-launcher->pid, SIGKILL); /* its child that waits for the next request */
    waitpid(launcher->pid, NULL, 0);
    for (size_t i = 0; i < launcher->unsent_count; i++)
        frame_clear(&launcher->unsent[i]);
    free(launcher->unsent);
    *launcher = (struct launcher){0};
}
