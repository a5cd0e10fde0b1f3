#include "daemon/member/logs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "api/job_log.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "daemon/desk/jobs.h"
#include "daemon/host/ground.h"
#include "daemon/member/account.h"
#include "daemon/member/member.h"
#include "daemon/operations.h"

#define PRUNE_EVERY_MS (3600 * 1000)
#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* Keeps errno. */
static int open_as(const json_t *user, const char *path)
{
    if (!user)
        return open(path, READ_FLAGS);
    const json_t *listed = json_object_get(user, "groups");
    int own_count = getgroups(0, NULL);
    AUTO_FREE gid_t *own = xcalloc((size_t)own_count, sizeof *own);
    AUTO_FREE gid_t *groups = xcalloc(json_array_size(listed), sizeof *groups);
    for (size_t i = 0; i < json_array_size(listed); i++)
        groups[i] = (gid_t)json_integer_value(json_array_get(listed, i));
    if (getgroups(own_count, own) < 0 || setgroups(json_array_size(listed), groups) < 0)
        return -1;
    uid_t uid = (uid_t)json_get_integer(user, "uid", UNKNOWN);
    setfsgid((gid_t)json_get_integer(user, "gid", UNKNOWN));
    setfsuid(uid);
    errno = EPERM;
    int fd = (uid_t)setfsuid(uid) == uid ? open(path, READ_FLAGS) : -1, errnum = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    if (setgroups((size_t)own_count, own) < 0)
        abort();
    errno = errnum;
    return fd;
}

/* Sets *fd, which stays -1 if there is nothing to read yet. As on one host, the daemon's log stands
 * in for a file that the job never made. */
static int open_log(struct call *call, const json_t *with, int *fd, struct error *err)
{
    struct daemon *d = call->daemon;
    AUTO_FREE char *chosen = json_get_bytes(with, "path");
    AUTO_JSON json_t *user = NULL;
    if (chosen && account_here(d, call->envelope, &user, err) < 0)
        return error_wrap(err, "%s", d->site.host.name);
    if (chosen && (*fd = open_as(user, chosen)) < 0 && errno != ENOENT)
        return error_errno(err, errno, "%s on %s", chosen, d->site.host.name);
    struct job_id id;
    if (*fd >= 0 || (chosen && !json_get_bool(with, "ended")))
        return 0;
    if (id_from_json(json_object_get(call->request.body, "id"), &id, err) < 0)
        return -1;
    AUTO_FREE char *path = host_log_path(d, id, NULL);
    *fd = open(path, READ_FLAGS | O_NOFOLLOW);
    return *fd >= 0 || errno == ENOENT ? 0 : error_errno(err, errno, "%s", path);
}

int op_read_log(struct call *call, struct error *err)
{
    const json_t *body = call->request.body, *with = json_object_get(call->envelope, "with");
    AUTO_CLOSE int fd = -1;
    if (!with)
        return error_set(err, ERROR_DENIED, "a log is asked for through the head");
    if (open_log(call, with, &fd, err) < 0)
        return -1;
    struct stat status = {.st_size = UNKNOWN};
    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
        status.st_size = 0;
    json_object_update_new(call->reply.body,
                           json_pack("{sb so}", "ended", json_get_bool(with, "ended"), "size",
                                     json_known(status.st_size)));
    if (status.st_size <= 0)
        return 0;
    size_t most = (size_t)MIN(MAX(json_get_integer(body, "most", 0), 0), JOB_LOG_CHUNK_BYTES);
    return fd_read_at(fd, json_get_integer(body, "offset", 0), most, &call->reply.attachment, err);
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
