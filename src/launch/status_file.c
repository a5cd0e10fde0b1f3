#include "launch/status_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/exit.h"
#include "base/file.h"

#define FILE_BYTES 2048
#define CONTEXT_MAX_BYTES (8 << 20)

static const char *const cause_names[] = {
    [END_NATURAL] = "natural",     [END_TIME_LIMIT] = "time_limit",   [END_STOPPED] = "stopped",
    [END_ABANDONED] = "abandoned", [END_INTERRUPTED] = "interrupted", [END_UNWATCHED] = "unwatched",
};

int status_file_create(const char *path, const char *host, struct error *err)
{
    /* The blank reserves room, so that a disk that fills later cannot lose the job's end. */
    char blank[FILE_BYTES] = "";
    int length = snprintf(blank, sizeof blank, "name %.100s\nhost %s\n", basename(path), host);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 ||
        fd_write_all(fd, blank, sizeof blank, NULL) < 0 || lseek(fd, length, SEEK_SET) < 0)
        return error_errno(err, errno, "%s", path);
    return fd_take(&fd);
}

static struct process parse_process(char *words)
{
    pid_t pid = (pid_t)strtol(words, &words, 10);
    return (struct process){MAX(pid, 0), strtoll(words, NULL, 10)};
}

static void parse_line(char *line, struct status_file *file)
{
    const char *word = strsep(&line, " ");
    if (string_equal(word, "clearing"))
        file->clearing = true;
    if (string_equal(word, "warned"))
        file->warned = true;
    if (!line)
        return;
    if (string_equal(word, "name")) {
        STRING_COPY(file->name, line);
    } else if (string_equal(word, "host")) {
        STRING_COPY(file->host, line);
    } else if (string_equal(word, "supervisor")) {
        file->supervisor = parse_process(line);
    } else if (string_equal(word, "command")) {
        file->command = parse_process(line);
    } else if (string_equal(word, "problem")) {
        STRING_COPY(file->problem, line);
    } else if (string_equal(word, "obstacle")) {
        file->obstacle = start_obstacle_from_name(line);
    } else if (string_equal(word, "limit")) {
        file->time_limit_s = strtoll(line, NULL, 10);
    } else if (string_equal(word, "exited")) {
        file->exited = true;
        file->wait_status = (int)strtol(line, NULL, 10);
    } else if (string_equal(word, "end")) {
        int cause = string_index(cause_names, ARRAY_LEN(cause_names), strsep(&line, " "));
        file->cause = cause < 0 || !line ? END_UNWATCHED : (enum end_cause)cause;
        file->wait_status = line ? (int)strtol(line, &line, 10) : 0;
        file->ended_ms = line ? strtoll(line, NULL, 10) : 0;
    }
}

void status_file_read_fd(int fd, struct status_file *file)
{
    char contents[FILE_BYTES + 1];
    ssize_t length = pread(fd, contents, FILE_BYTES, 0);
    *file = (struct status_file){0};
    contents[MAX(length, 0)] = '\0';
    /* A file that was cut short has a hole before the lines that came later. Only whole lines
     * count. */
    for (char *next = contents; next < contents + length;) {
        char *rest = next;
        next += strlen(next) + 1;
        for (char *line; (line = strsep(&rest, "\n")) && rest;)
            parse_line(line, file);
    }
    file->damaged = length < FILE_BYTES || !*file->name;
}

int status_file_read_open(int fd, const char *name, struct status_file *file, struct error *err)
{
    /* The lock first: once it has lapsed, nothing more will be written. */
    struct flock lock = {.l_type = fd < 0 ? F_UNLCK : F_RDLCK};
    if (fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return error_errno(err, errno, "the status file %s", name);
    status_file_read_fd(fd, file);
    /* Release 0.1.0 reused files, so after a power cut one may hold an earlier job's lines. */
    if (*file->name && !string_equal(file->name, name))
        *file = (struct status_file){.damaged = true};
    file->supervised = lock.l_type != F_UNLCK;
    return 0;
}

int status_file_read(const char *path, struct status_file *file, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
        return error_errno(err, errno, "%s", path);
    return status_file_read_open(fd, basename(path), file, err);
}

static PRINTF(2, 3) int append(int fd, const char *format, ...)
{
    char line[600];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return write(fd, line, (size_t)length) == length ? 0 : -1;
}

static int write_self(int fd, const char *role, struct error *err)
{
    struct process self = process_identify(getpid());
    if (!self.pid)
        return error_set(err, ERROR_SYSTEM, "cannot read /proc/%d/stat", getpid());
    if (append(fd, "%s %d %" PRId64 "\n", role, self.pid, self.start_ticks) < 0)
        return error_errno(err, errno, "cannot record the job's start");
    return 0;
}

int status_file_supervisor(int fd, struct error *err)
{
    return write_self(fd, "supervisor", err);
}

int status_file_command(int fd, struct error *err)
{
    return write_self(fd, "command", err);
}

/* What follows is written over the blank, so a full disk does not stop it. */

void status_file_problem(int fd, const char *text)
{
    AUTO_TEXT struct text line = {0};
    text_add_printable(&line, text);
    append(fd, "problem %.500s\n", text_get(&line));
}

void status_file_obstacle(int fd, enum start_obstacle obstacle)
{
    append(fd, "obstacle %s\n", start_obstacle_name(obstacle));
}

void status_file_warned(int fd)
{
    append(fd, "warned\n");
}

void status_file_time_limit(int fd, int64_t limit_s)
{
    append(fd, "limit %" PRId64 "\n", limit_s);
}

void status_file_clearing(int fd)
{
    append(fd, "clearing\n");
}

void status_file_exited(int fd, int wait_status)
{
    append(fd, "exited %d\n", wait_status);
}

void status_file_end(int fd, enum end_cause cause, int wait_status)
{
    append(fd, "end %s %d %" PRId64 "\n", cause_names[cause], wait_status, clock_wall_ms());
}

/* An empty string ends the context. */
void status_file_write_context(int fd, const char *directory, const struct text *environment)
{
    const struct iovec parts[] = {{(char *)directory, strlen(directory) + 1},
                                  {environment->data, environment->length},
                                  {"", 1}};
    IGNORE(pwritev(fd, parts, ARRAY_LEN(parts), FILE_BYTES));
}

void status_file_read_context(int fd, struct text *context)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_size <= FILE_BYTES ||
        fd_read_at(fd, FILE_BYTES, (size_t)MIN(status.st_size - FILE_BYTES, CONTEXT_MAX_BYTES),
                   context, NULL) < 0 ||
        context->length < 2 || context->data[context->length - 1] ||
        context->data[context->length - 2])
        text_clear(context);
    else
        context->length--;
}

void status_file_put_back(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_nlink)
        return;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    AUTO_FREE char *path = process_file_path(link);
    AUTO_TEXT struct text contents = {0};
    if (path && fd_read_at(fd, 0, FILE_BYTES, &contents, NULL) == 0)
        IGNORE(file_replace_bytes(path, contents.data, contents.length, NULL));
}

int status_file_exit_code(const struct status_file *file)
{
    return exit_code_of(file->wait_status);
}
