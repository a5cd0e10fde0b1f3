/* file.h - descriptors, whole files and folders. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Closes *fd unless it is negative, and leaves -1. Keeps errno. */
void fd_close(int *fd);
#define AUTO_CLOSE AUTO(fd_close)

/* Hands on a descriptor that a cleanup variable owns. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Appends all that is left to `contents`. More than `max_bytes` is an error. */
MUST_USE int fd_read_all(int fd, size_t max_bytes, struct text *contents, struct error *err);

/* Appends up to `most` bytes from `offset`: fewer only at the end of the file, or if interrupted.
 */
MUST_USE int fd_read_at(int fd, int64_t offset, size_t most, struct text *contents,
                        struct error *err);
MUST_USE int fd_write_all(int fd, const void *bytes, size_t length, struct error *err);

/* These name `path` in their errors; an absent file is ERROR_NOT_FOUND. */
MUST_USE int file_read(const char *path, size_t max_bytes, struct text *contents,
                       struct error *err);

/* Writes to a file that exists, such as one of the kernel's. */
MUST_USE int file_write(const char *path, const char *string, struct error *err);

/* Replaces `path` at once and durably, through a draft beside it whose name begins with a dot. */
MUST_USE int file_replace(const char *path, const char *string, struct error *err);
MUST_USE int file_replace_bytes(const char *path, const void *bytes, size_t length,
                                struct error *err);

/* The same, for its owner's eyes alone. */
MUST_USE int file_replace_secret(const char *path, const char *string, struct error *err);

/* The trimmed contents of a small file of the kernel's, or NULL. The caller frees it. */
char *file_read_value(const char *path);

/* Makes `path`, and its missing parents, with `mode` less the umask. */
MUST_USE int folder_make(const char *path, mode_t mode, struct error *err);

/* Makes one folder that every user may add to, as /tmp is, unless it exists. */
MUST_USE int folder_make_shared(const char *path, struct error *err);

/* `path` from the root, with links resolved as far as it exists. The caller frees it. */
char *path_absolute(const char *path);

/* `relative` seen from the running program's folder. The caller frees it. */
char *path_beside_program(const char *relative);
