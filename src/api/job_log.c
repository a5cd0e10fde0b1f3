#include "api/job_log.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"

int job_log_open(struct session *session, const char *id, struct job_log *log, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0},
                                request = {.body = json_pack("{ss so}", "op", "log", "id",
                                                             json_from_bytes(id))};
    if (session_exchange(session, &request, &reply, err) < 0)
        return -1;
    log->ended = json_get_bool(reply.body, "ended");
    log->waiting = json_get_bool(reply.body, "waiting");
    /* A file of the job's choosing is opened here, with the caller's own rights. Until it exists,
     * the daemon's has only what went wrong on the way. */
    AUTO_FREE char *path = json_get_bytes(reply.body, "path");
    if (path && !log->waiting && (log->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0 &&
        errno != ENOENT)
        return error_errno(err, errno, "%s", path);
    if (log->fd < 0 && reply.fd_count && (!path || log->ended))
        log->fd = reply.fds[--reply.fd_count];
    return 0;
}
