#include "cluster/agent/logs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/job_log.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "cluster/agent/read_as_user.h"
#include "node/node_job.h"

#define PRUNE_EVERY_MS (3600 * 1000)

/* As on one host, the daemon's log stands in for a file that the job never made. */
static int read_log(struct agent *a, struct rpc *rpc, int64_t *size, struct error *err)
{
    const json_t *body = rpc->request.body, *referral = rpc->forwarding.referral;
    AUTO_FREE char *chosen = json_get_bytes(referral, "path");
    struct file_piece piece = {
        chosen, json_get_integer(body, "offset", 0),
        (size_t)MIN(MAX(json_get_integer(body, "most", 0), 0), JOB_LOG_CHUNK_BYTES)};
    if (chosen) {
        int result = read_as_user(a, rpc, piece, size, err);
        if (result >= 0 || err->kind != ERROR_NOT_FOUND || !json_get_bool(referral, "ended"))
            return result;
    }
    struct job_id id;
    if (rpc_job_id(rpc, &id, err) < 0)
        return -1;
    AUTO_FREE char *path = node_log_path(a->node, id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, errno, "%s", path);
    *size = status.st_size;
    return fd_read_at(fd, piece.offset, piece.most, &rpc->reply.attachment, err) < 0 ? -1 : 0;
}

int handle_read_log(struct agent *a, struct rpc *rpc, struct error *err)
{
    const json_t *referral = rpc->forwarding.referral;
    if (!referral)
        return error_set(err, ERROR_DENIED, "a log is asked for through the controller");
    int64_t size = UNKNOWN;
    int result = read_log(a, rpc, &size, err);
    if (result > 0)
        return result;
    if (result < 0 && err->kind != ERROR_NOT_FOUND)
        return error_wrap(err, "%s", a->node->instance->host.name);
    return json_object_update_new(rpc->reply.body,
                                  json_pack("{sb so}", "ended", json_get_bool(referral, "ended"),
                                            "size", json_known(result < 0 ? UNKNOWN : size)));
}

void logs_prune(struct agent *a)
{
    int64_t keep_s = a->node->config->history_keep_s;
    /* As for the history, a new setting must stand for a period first. */
    bool changed = a->history_keep_s && a->history_keep_s != keep_s;
    a->history_keep_s = keep_s;
    if (!changed && clock_steady_ms() < a->prune_at_ms)
        return;
    a->prune_at_ms = clock_steady_ms() + MIN(keep_s * 1000, PRUNE_EVERY_MS);
    if (changed)
        return;
    DIR *folder = opendir(a->log_folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *dot = strrchr(entry->d_name, '.');
        AUTO_FREE char *stem = xstrndup(entry->d_name, dot ? (size_t)(dot - entry->d_name) : 0);
        struct job_id id;
        struct stat status;
        if (job_id_parse(stem, &id, NULL) == 0 && !node_job_find(a->node, id) &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            clock_wall_ms() / 1000 - status.st_mtime > keep_s)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
}
