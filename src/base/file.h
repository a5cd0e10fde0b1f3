/* file.h - descriptors, whole files and folders. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Closes *fd unless it is negative, and leaves -1. Keeps errno. */
void fd_close(int *fd);
#define AUTO_CLOSE AUTO(fd_close)

/* Moves a descriptor out of a cleanup variable. */
static inline int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Appends the rest of the file to `contents`. More than `max_bytes` is an error. */
MUST_USE int fd_read_all(int fd, size_t max_bytes, struct text *contents, struct error *err);

/* Appends up to `most` bytes from `offset`: fewer only at the end of the file, or if interrupted.
 */
MUST_USE int fd_read_at(int fd, int64_t offset, size_t most, struct text *contents,
                        struct error *err);
MUST_USE int fd_write_all(int fd, const void *bytes, size_t length, struct error *err);

/* For reading a path that another user chose. Opening a device can act on it, so anything but a
 * regular file is not opened, and reads as empty. Returns -1 with errno set. */
MUST_USE int file_open_regular(const char *path);

/* These name `path` in their errors; an absent file is ERROR_NOT_FOUND. */
MUST_USE int file_read(const char *path, size_t max_bytes, struct text *contents,
                       struct error *err);

/* Writes to a file that exists, such as one of the kernel's. */
MUST_USE int file_write(const char *path, const char *string, struct error *err);

/* Replaces `path` atomically and durably, through a temporary dot file in the same folder. */
MUST_USE int file_replace(const char *path, const char *string, struct error *err);
MUST_USE int file_replace_bytes(const char *path, const void *bytes, size_t length,
                                struct error *err);

/* As file_replace, but only the owner can read the file. */
MUST_USE int file_replace_secret(const char *path, const char *string, struct error *err);

/* The trimmed contents of a small file of the kernel's, or NULL. The caller frees it. */
char *file_read_value(const char *path);

/* Makes `path`, and its missing parents, with `mode` less the umask. */
MUST_USE int folder_make(const char *path, mode_t mode, struct error *err);

/* Makes one folder that every user may add to, as /tmp is, unless it exists. */
MUST_USE int folder_make_shared(const char *path, struct error *err);

/* The absolute form of `path`, with links resolved as far as it exists. The caller frees it. */
char *path_absolute(const char *path);

/* Resolves `relative` against the running program's folder. The caller frees the result. */
char *path_beside_program(const char *relative);

/* Looks for a program as execvp would with this PATH, which may be NULL. A name with a slash is not
 * looked for. The caller frees the result, which is NULL if there is none. */
char *path_find_program(const char *name, const char *search_path);

/* Keeps a socket from taking the number of a closed standard stream. The fillers close on exec. */
void file_fill_closed_streams(void);
