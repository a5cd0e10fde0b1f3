#include "launch/status_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

#define FILE_BYTES 2048

static const char *const cause_names[] = {
    [END_NATURAL] = "natural",     [END_TIME_LIMIT] = "time_limit",   [END_STOPPED] = "stopped",
    [END_ABANDONED] = "abandoned", [END_INTERRUPTED] = "interrupted", [END_UNWATCHED] = "unwatched",
};

int status_file_create(const char *path, struct error *err)
{
    /* The blank reserves room, so that a disk that fills later cannot lose the job's end. */
    static const char blank[FILE_BYTES];
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 ||
        fd_write_all(fd, blank, sizeof blank, NULL) < 0 || lseek(fd, 0, SEEK_SET) < 0)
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
    if (!line)
        return;
    if (string_equal(word, "name")) {
        STRING_COPY(file->name, line);
    } else if (string_equal(word, "supervisor")) {
        file->supervisor = parse_process(line);
    } else if (string_equal(word, "command")) {
        file->command = parse_process(line);
    } else if (string_equal(word, "problem")) {
        STRING_COPY(file->problem, line);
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
    *file = (struct status_file){0};
    char contents[FILE_BYTES];
    ssize_t length = pread(fd, contents, sizeof contents - 1, 0);
    contents[MAX(length, 0)] = '\0';
    /* Only whole lines count. */
    for (char *rest = contents, *line; (line = strsep(&rest, "\n")) && rest;)
        parse_line(line, file);
}

int status_file_read(const char *path, struct status_file *file, struct error *err)
{
    *file = (struct status_file){0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(err, errno, "%s", path);
    /* The lock first: once it has lapsed, nothing more will be written. */
    struct flock lock = {.l_type = F_RDLCK};
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return error_errno(err, errno, "%s", path);
    status_file_read_fd(fd, file);
    /* Release 0.1.0 reused files, so after a power cut one may hold an earlier job's lines. */
    if (*file->name && !string_equal(file->name, basename(path)))
        *file = (struct status_file){0};
    file->supervised = lock.l_type != F_UNLCK;
    return 0;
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

int status_file_exit_code(const struct status_file *file)
{
    int status = file->wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
