#include "claim/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define FOLDER_MODE 01777
#define CARD_MODE 0444

int claim_files_blame(const struct claim_files *files, const char *path, struct error *err)
{
    struct stat status;
    if (!err || lstat(path, &status) < 0)
        return -1;
    AUTO_FREE char *problem = xstrdup(err->text);
    return error_set(err, err->kind, "%s (user %s owns %s)", problem,
                     files->name_user(status.st_uid, files->context).text, path);
}

/* Returns a descriptor of whatever is at `path`, without following or reading it. */
static int open_entry(const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || fstat(fd, status) < 0 ? -1 : fd_take(&fd);
}

/* Acts on the descriptor, since the old owner could still replace the entry with a link. */
static bool take_over(int entry, mode_t mode)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", entry);
    return fchownat(entry, "", 0, (gid_t)-1, AT_EMPTY_PATH) == 0 && chmod(path, mode) == 0;
}

static bool anyone_could_make(const char *path)
{
    AUTO_FREE char *parent = xstrndup(path, (size_t)(strrchr(path, '/') + 1 - path));
    struct stat status;
    return stat(parent, &status) == 0 && (status.st_mode & S_IWOTH);
}

static int prepare_folder(const struct claim_files *files, const char *path, bool *privileged,
                          struct error *err)
{
    struct stat status;
    AUTO_CLOSE int fd = open_entry(path, &status);
    if (fd >= 0 && *privileged && status.st_uid != 0 && !S_ISDIR(status.st_mode) &&
        anyone_could_make(path) && unlink(path) == 0)
        fd_close(&fd);
    if (fd < 0) {
        if (folder_make_shared(path, err) < 0)
            return -1;
        fd = open_entry(path, &status);
    }
    if (fd < 0)
        return error_errno(err, errno, "cannot open %s", path);
    if (!S_ISDIR(status.st_mode)) {
        error_set(err, ERROR_DENIED, "claims need a folder, not a %s",
                  S_ISLNK(status.st_mode) ? "link" : "file");
        return claim_files_blame(files, path, err);
    }
    bool others_can_empty = (status.st_mode & (S_IWGRP | S_IWOTH)) && !(status.st_mode & S_ISVTX);
    if (!*privileged || (status.st_uid == 0 && !others_can_empty))
        return 0;
    /* A mistaken GPULOT_CLAIMS must not open somebody's home to every user. */
    if (status.st_uid != 0 && !(status.st_mode & S_IWOTH) && !anyone_could_make(path)) {
        error_set(err, ERROR_DENIED, "root cannot keep claims in a user's own folder");
        return claim_files_blame(files, path, err);
    }
    *privileged = take_over(fd, status.st_uid ? FOLDER_MODE : (status.st_mode & 07777) | S_ISVTX);
    return 0;
}

int claim_files_prepare(const struct claim_files *files, bool *privileged, struct error *err)
{
    *privileged = geteuid() == 0;
    if (prepare_folder(files, files->root, privileged, err) < 0)
        return -1;
    return prepare_folder(files, files->folder, privileged, err);
}

int claim_files_discard(const struct claim_files *files, const char *path, struct error *err)
{
    if (remove(path) == 0 || errno == ENOENT)
        return 0;
    /* A folder with contents is moved aside, so that root never walks a user's tree. */
    AUTO_FREE char *aside = xasprintf("%s/.discarded-XXXXXX", files->folder);
    if (mkdtemp(aside) && rename(path, aside) == 0)
        return 0;
    error_errno(err, errno, "cannot remove a file that is in the way");
    rmdir(aside);
    return claim_files_blame(files, path, err);
}

/* Sets the mode under a temporary name, so that our umask never shuts another user out. */
static int create_card(const struct claim_files *files, const char *path, struct error *err)
{
    AUTO_FREE char *draft = xasprintf("%s/.XXXXXX", files->folder);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    int errnum = fd >= 0 && fchmod(fd, CARD_MODE) == 0 && link(draft, path) == 0 ? 0 : errno;
    if (fd >= 0)
        unlink(draft);
    if (!errnum || errnum == EEXIST)
        return 0;
    error_errno(err, errnum, "cannot make the card's lock file");
    return claim_files_blame(files, files->folder, err);
}

static int open_card(const struct claim_files *files, const char *path, struct error *err)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) < 0)
        error_errno(err, errno, "cannot open the card's lock file");
    else if (!S_ISREG(status.st_mode))
        error_set(err, ERROR_DENIED, "the card's lock file is not a regular file");
    else
        return fd_take(&fd);
    return claim_files_blame(files, path, err);
}

int claim_files_open(const struct claim_files *files, const char *path, bool privileged,
                     struct error *err)
{
    struct stat status;
    AUTO_CLOSE int entry = open_entry(path, &status);
    if (entry >= 0 && (!privileged || status.st_uid == 0))
        return open_card(files, path, err);
    if (entry >= 0) {
        /* A hard link could be any of the user's files, so root does not take it over. */
        if (S_ISREG(status.st_mode) && status.st_nlink == 1)
            take_over(entry, CARD_MODE);
        int fd = open_card(files, path, NULL);
        if (fd >= 0)
            return fd;
        if (claim_files_discard(files, path, err) < 0)
            return -1;
    }
    return create_card(files, path, err) < 0 ? -1 : open_card(files, path, err);
}
