#include "daemon/member/logs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "api/job_log.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "daemon/desk/jobs.h"
#include "daemon/host/ground.h"
#include "daemon/member/account.h"
#include "daemon/member/excerpt.h"
#include "daemon/member/member.h"
#include "daemon/operations.h"

#define PRUNE_EVERY_MS (3600 * 1000)

/* Returns as excerpt_read does. As on one host, the daemon's log stands in for a file that the job
 * never made. */
static int64_t read_log(struct call *call, const json_t *with, struct error *err)
{
    struct daemon *d = call->daemon;
    const json_t *body = call->request.body;
    int64_t offset = json_get_integer(body, "offset", 0);
    size_t most = (size_t)MIN(MAX(json_get_integer(body, "most", 0), 0), JOB_LOG_CHUNK_BYTES);
    AUTO_FREE char *chosen = json_get_bytes(with, "path");
    AUTO_JSON json_t *user = NULL;
    if (chosen && account_here(d, call->envelope, &user, err) < 0)
        return -1;
    if (chosen) {
        int64_t size = excerpt_read(user, chosen, offset, most, &call->reply.attachment, err);
        if (size >= 0 || err->kind != ERROR_NOT_FOUND || !json_get_bool(with, "ended"))
            return size;
    }
    struct job_id id;
    if (id_from_json(json_object_get(body, "id"), &id, err) < 0)
        return -1;
    AUTO_FREE char *path = host_log_path(d, id, NULL);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, errno, "%s", path);
    return fd_read_at(fd, offset, most, &call->reply.attachment, err) < 0 ? -1 : status.st_size;
}

int op_read_log(struct call *call, struct error *err)
{
    const json_t *with = json_object_get(call->envelope, "with");
    if (!with)
        return error_set(err, ERROR_DENIED, "a log is asked for through the head");
    int64_t size = read_log(call, with, err);
    if (size < 0 && err->kind != ERROR_NOT_FOUND)
        return error_wrap(err, "%s", call->daemon->instance.host.name);
    return json_object_update_new(call->reply.body,
                                  json_pack("{sb so}", "ended", json_get_bool(with, "ended"),
                                            "size", json_known(size < 0 ? UNKNOWN : size)));
}

void logs_prune(struct daemon *d)
{
    struct member *member = d->member;
    int64_t keep_s = d->config->history_keep_s;
    if (clock_steady_ms() < member->prune_at_ms)
        return;
    member->prune_at_ms = clock_steady_ms() + MIN(keep_s * 1000, PRUNE_EVERY_MS);
    DIR *folder = opendir(member->log_folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *dot = strrchr(entry->d_name, '.');
        AUTO_FREE char *stem = xstrndup(entry->d_name, dot ? (size_t)(dot - entry->d_name) : 0);
        struct job_id id;
        struct stat status;
        if (job_id_parse(stem, &id, NULL) == 0 && !job_find(d, id) &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            clock_wall_ms() / 1000 - status.st_mtime > keep_s)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
}
