#include "api/job_log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"

/* Returns the size, which is 0 while there is no log, or -1. */
static int64_t ask_host(struct job_log *log, int64_t offset, size_t most, struct text *bytes,
                        struct error *err)
{
    AUTO_MESSAGE struct message reply = {0}, request = {.body = json_copy(log->request)};
    json_object_update_new(request.body, json_pack("{ss sI sI}", "op", "read_log", "offset",
                                                   (json_int_t)offset, "most", (json_int_t)most));
    if (session_exchange(log->session, &request, &reply, err) < 0)
        return -1;
    log->found = json_is_integer(json_object_get(reply.body, "size"));
    if (bytes)
        text_add_bytes(bytes, reply.attachment.data, reply.attachment.length);
    return json_get_integer(reply.body, "size", 0);
}

int job_log_open(struct session *session, const char *id, const char *host, struct job_log *log,
                 struct error *err)
{
    AUTO_MESSAGE struct message reply = {0},
                                request = {.body = json_pack("{ss so so}", "op", "log", "id",
                                                             json_from_bytes(id), "host",
                                                             json_from_bytes(host))};
    if (session_exchange(session, &request, &reply, err) < 0)
        return -1;
    *log = (struct job_log){.ended = json_get_bool(reply.body, "ended"),
                            .waiting = json_get_bool(reply.body, "waiting"),
                            .fd = -1,
                            .session = session};
    JSON_COPY_BYTES(log->host, reply.body, "host");
    /* A file of the job's choosing is taken to be one file, whichever host wrote to it. */
    log->path = json_get_bytes(reply.body, "path");
    if (!log->path)
        json_to_strings(json_object_get(reply.body, "earlier_hosts"), &log->earlier_hosts);
    if (json_get_bool(reply.body, "remote")) {
        json_object_set(request.body, "host", json_object_get(reply.body, "host"));
        log->request = TAKE(request.body);
        return ask_host(log, 0, 0, NULL, err) < 0 ? -1 : 0;
    }
    /* A file of the job's choosing is opened here, with the caller's own rights. Until it exists,
     * the daemon's has only what went wrong on the way. */
    const char *path = log->path;
    if (path && !log->waiting && (log->fd = file_open_regular(path)) < 0 && errno != ENOENT)
        return error_errno(err, errno, "%s", path);
    if (log->fd < 0 && reply.fd_count && (!path || log->ended))
        log->fd = reply.fds[--reply.fd_count];
    log->found = log->fd >= 0;
    return 0;
}

void job_log_close(struct job_log *log)
{
    fd_close(&log->fd);
    json_decref(log->request);
    free(log->path);
    strings_clear(&log->earlier_hosts);
    *log = (struct job_log)NO_JOB_LOG;
}

int64_t job_log_size(struct job_log *log, struct error *err)
{
    struct stat status;
    if (log->request)
        return ask_host(log, 0, 0, NULL, err);
    return fstat(log->fd, &status) < 0 ? error_errno(err, errno, "the log") : status.st_size;
}

int job_log_read(struct job_log *log, int64_t offset, size_t most, struct text *bytes,
                 struct error *err)
{
    if (log->request)
        return ask_host(log, offset, most, bytes, err) < 0 ? -1 : 0;
    return fd_read_at(log->fd, offset, most, bytes, err) < 0 ? error_wrap(err, "the log") : 0;
}
