#include "launch/job_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#define PREFIX "gpulot."
#define NAME_DIGITS 10
/* A file, since on NFS only one host sees a lock on a folder. */
#define LOCK_FILE "lock"

/* Above the descriptors that scripts name. */
#define FIRST_LOCK_FD 200

/* A newer folder may be one whose maker has yet to lock it. */
#define ABANDONED_AFTER_S 60

char *job_folder_path(const char *root, const char *token)
{
    const char *trial = getenv("GPULOT_RUNTIME_DIR");
    AUTO_FREE char *parent = root              ? xstrdup(root)
                             : trial && *trial ? path_absolute(trial)
                                               : xstrdup("/var/tmp");
    char name[NAME_DIGITS + 1] = "";
    uint64_t hash = bytes_hash(token, strlen(token));
    for (size_t i = 0; i < NAME_DIGITS; i++, hash >>= 5)
        name[i] = "0123456789abcdefghijklmnopqrstuv"[hash & 31];
    return xasprintf("%s/" PREFIX "%s", parent, name);
}

static int open_lock(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/" LOCK_FILE, folder);
    return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

int job_folder_make(const char *path, struct error *err)
{
    for (;;) {
        if (mkdir(path, 0700) < 0 && errno != EEXIST)
            return error_errno(err, errno, "cannot make the scratch folder %s", path);
        struct stat status;
        bool exists = lstat(path, &status) == 0;
        if (exists &&
            (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077)))
            return error_set(err, ERROR_DENIED, "%s is not this user's alone", path);
        AUTO_CLOSE int fd = exists ? open_lock(path) : -1;
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_SH)) < 0 || fstat(fd, &status) < 0)
            return error_errno(err, errno, "cannot lock %s", path);
        /* Another host of the job, which sees the same files, may have just removed it. */
        if (status.st_nlink == 0)
            continue;
        int high = fcntl(fd, F_DUPFD, FIRST_LOCK_FD);
        int lock = high < 0 ? dup(fd) : high;
        return lock < 0 ? error_errno(err, errno, "cannot lock %s", path) : lock;
    }
}

/* Removes all but the lock. Jobs leave read-only folders, as Go's module cache does, and deep ones.
 */
static int empty_folder(const char *path, struct error *err)
{
    AUTO_FREE char *root = xstrdup(path);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL, NULL);
    if (!walk)
        return error_errno(err, errno, "cannot remove %s", path);
    int result = 0;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level == 0 ||
            (entry->fts_level == 1 && string_equal(entry->fts_name, LOCK_FILE)))
            continue;
        if (remove(entry->fts_accpath) == 0 || errno == ENOENT) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_D && (errno == ENOTEMPTY || errno == EEXIST)) {
            chmod(entry->fts_accpath, S_IRWXU);
        } else {
            /* Such as a mount point, which is told so even if it is of the same file system. */
            result = result ? result : error_errno(err, errno, "cannot remove %s", entry->fts_path);
            fts_set(walk, entry, FTS_SKIP);
        }
    }
    fts_close(walk);
    return result;
}

static int remove_if_unused(const char *path, time_t changed_by, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        (changed_by && status.st_mtime > changed_by))
        return 0;
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    AUTO_CLOSE int fd = open_lock(path);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return 0;
    int result = empty_folder(path, err);
    AUTO_FREE char *lock = xasprintf("%s/" LOCK_FILE, path);
    unlink(lock);
    /* NFS keeps a file that is open. */
    fd_close(&fd);
    rmdir(path);
    return result;
}

static bool is_job_folder(const char *name)
{
    const char *digits = name + strlen(PREFIX);
    return string_starts(name, PREFIX) && strlen(digits) == NAME_DIGITS &&
           strspn(digits, "0123456789abcdefghijklmnopqrstuv") == NAME_DIGITS;
}

int job_folder_remove(const char *path, struct error *err)
{
    /* The walk comes back to the directory in which it began, which must be open to this user. */
    if (chdir("/") < 0 || remove_if_unused(path, 0, err) < 0)
        return -1;
    AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') - path) + 1);
    DIR *entries = opendir(parent);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        AUTO_FREE char *other =
            is_job_folder(entry->d_name) ? xasprintf("%s%s", parent, entry->d_name) : NULL;
        if (other)
            IGNORE(remove_if_unused(other, time(NULL) - ABANDONED_AFTER_S, NULL));
    }
    if (entries)
        closedir(entries);
    return 0;
}
