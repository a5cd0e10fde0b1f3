#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_read_all(int fd, size_t max_bytes, struct text *contents, struct error *err)
{
    for (size_t total = 0;;) {
        char chunk[16384];
        ssize_t length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (length < 0)
            return error_errno(err, errno, "cannot read");
        if (length == 0)
            return 0;
        total += (size_t)length;
        if (total > max_bytes && max_bytes % (1 << 20) == 0)
            return error_set(err, ERROR_INVALID, "larger than the limit of %zu MiB",
                             max_bytes >> 20);
        if (total > max_bytes)
            return error_set(err, ERROR_INVALID, "larger than the limit of %zu bytes", max_bytes);
        text_add_bytes(contents, chunk, (size_t)length);
    }
}

int fd_read_at(int fd, int64_t offset, size_t most, struct text *contents, struct error *err)
{
    AUTO_FREE char *chunk = xcalloc(most, 1);
    ssize_t length = pread(fd, chunk, most, offset);
    if (length < 0)
        return error_errno(err, errno, "cannot read");
    text_add_bytes(contents, chunk, (size_t)length);
    return 0;
}

int fd_write_all(int fd, const void *bytes, size_t length, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (written < 0)
            return error_errno(err, errno, "cannot write");
        done += (size_t)written;
    }
    return 0;
}

int file_open_regular(const char *path)
{
    struct stat status;
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    AUTO_FREE char *same_file = xasprintf("/proc/self/fd/%d", handle);
    return open(S_ISREG(status.st_mode) ? same_file : "/dev/null",
                O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int file_read(const char *path, size_t max_bytes, struct text *contents, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, errno, "%s", path);
    if (fd_read_all(fd, max_bytes, contents, err) < 0)
        return error_wrap(err, "%s", path);
    return 0;
}

int file_write(const char *path, const char *string, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, errno, "%s", path);
    if (fd_write_all(fd, string, strlen(string), err) < 0)
        return error_wrap(err, "%s", path);
    if (close(fd_take(&fd)) < 0)
        return error_errno(err, errno, "%s", path);
    return 0;
}

static int replace(const char *path, const void *bytes, size_t length, mode_t mode,
                   struct error *err)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(name - path), path);
    AUTO_FREE char *draft = xasprintf("%s%s.new", folder, name);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, mode);
    if (fd < 0)
        return error_errno(err, errno, "%s", path);
    if (fd_write_all(fd, bytes, length, err) < 0)
        return error_wrap(err, "%s", path);
    if (fsync(fd) < 0 || close(fd_take(&fd)) < 0 || rename(draft, path) < 0)
        return error_errno(err, errno, "%s", path);
    AUTO_CLOSE int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent < 0 || fsync(parent) < 0 ? error_errno(err, errno, "%s", folder) : 0;
}

int file_replace(const char *path, const char *string, struct error *err)
{
    return replace(path, string, strlen(string), 0644, err);
}

int file_replace_bytes(const char *path, const void *bytes, size_t length, struct error *err)
{
    return replace(path, bytes, length, 0644, err);
}

int file_replace_secret(const char *path, const char *string, struct error *err)
{
    return replace(path, string, strlen(string), 0600, err);
}

char *file_read_value(const char *path)
{
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, 1 << 20, &contents, NULL) < 0)
        return NULL;
    return xstrdup(contents.data ? string_trim(contents.data) : "");
}

int folder_make(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno == ENOENT && slash && slash != path) {
        AUTO_FREE char *parent = xstrndup(path, (size_t)(slash - path));
        if (folder_make(parent, mode, err) < 0)
            return -1;
        if (mkdir(path, mode) == 0 || errno == EEXIST)
            return 0;
    }
    return error_errno(err, errno, "cannot make the folder %s", path);
}

int folder_make_shared(const char *path, struct error *err)
{
    if (access(path, F_OK) == 0)
        return 0;
    /* Set the mode under a temporary name, so that other users never find the folder closed. */
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    if (!mkdtemp(draft))
        return error_errno(err, errno, "cannot make the folder %s", path);
    if (chmod(draft, 01777) == 0 &&
        (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
         (errno == EINVAL && rename(draft, path) == 0)))
        return 0;
    int errnum = errno;
    rmdir(draft);
    if (access(path, F_OK) == 0)
        return 0;
    return error_errno(err, errnum, "cannot make the folder %s", path);
}

char *path_absolute(const char *path)
{
    char *resolved = realpath(*path ? path : ".", NULL);
    if (resolved)
        return resolved;
    if (!*path || string_equal(path, ".") || string_equal(path, "/"))
        return xstrdup(path);
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *parent = slash ? xstrndup(path, MAX((size_t)(slash - path), 1)) : xstrdup(".");
    AUTO_FREE char *base = path_absolute(parent);
    const char *name = slash ? slash + 1 : path;
    if (!*name || string_equal(name, "."))
        return TAKE(base);
    return xasprintf("%s/%s", string_equal(base, "/") ? "" : base, name);
}

char *path_beside_program(const char *relative)
{
    char program[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    if (!slash)
        return xstrdup(relative);
    *slash = '\0';
    return xasprintf("%s/%s", program, relative);
}

char *path_find_program(const char *name, const char *search_path)
{
    if (strchr(name, '/'))
        return xstrdup(name);
    AUTO_FREE char *folders = xstrdup(search_path ? search_path : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
        struct stat status;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return TAKE(path);
    }
    return NULL;
}

void file_fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}
