#include "launch/record.h"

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

#define RECORD_BYTES 2048

static const char *const cause_names[] = {
    [END_NATURAL] = "natural",     [END_TIME_LIMIT] = "time_limit",   [END_STOPPED] = "stopped",
    [END_ABANDONED] = "abandoned", [END_INTERRUPTED] = "interrupted", [END_UNWATCHED] = "unwatched",
};

int record_create(const char *path, struct error *err)
{
    /* The blank reserves room, so that a disk that fills later cannot lose the job's end. */
    static const char blank[RECORD_BYTES];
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

static void parse_line(char *line, struct record *record)
{
    const char *word = strsep(&line, " ");
    if (string_equal(word, "clearing"))
        record->clearing = true;
    if (!line)
        return;
    if (string_equal(word, "name")) {
        STRING_COPY(record->name, line);
    } else if (string_equal(word, "supervisor")) {
        record->supervisor = parse_process(line);
    } else if (string_equal(word, "command")) {
        record->command = parse_process(line);
    } else if (string_equal(word, "problem")) {
        STRING_COPY(record->problem, line);
    } else if (string_equal(word, "exited")) {
        record->exited = true;
        record->wait_status = (int)strtol(line, NULL, 10);
    } else if (string_equal(word, "end")) {
        int cause = string_index(cause_names, ARRAY_LEN(cause_names), strsep(&line, " "));
        record->cause = cause < 0 || !line ? END_UNWATCHED : (enum end_cause)cause;
        record->wait_status = line ? (int)strtol(line, &line, 10) : 0;
        record->ended_ms = line ? strtoll(line, NULL, 10) : 0;
    }
}

void record_read_fd(int fd, struct record *record)
{
    *record = (struct record){0};
    char contents[RECORD_BYTES];
    ssize_t length = pread(fd, contents, sizeof contents - 1, 0);
    contents[MAX(length, 0)] = '\0';
    /* Only whole lines count. */
    for (char *rest = contents, *line; (line = strsep(&rest, "\n")) && rest;)
        parse_line(line, record);
}

int record_read(const char *path, struct record *record, struct error *err)
{
    *record = (struct record){0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_errno(err, errno, "%s", path);
    /* The lock first: once it has lapsed, nothing more will be written. */
    struct flock lock = {.l_type = F_RDLCK};
    if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return error_errno(err, errno, "%s", path);
    record_read_fd(fd, record);
    /* Release 0.1.0 reused files, so after a power cut one may hold an earlier job's lines. */
    if (*record->name && !string_equal(record->name, basename(path)))
        *record = (struct record){0};
    record->supervised = lock.l_type != F_UNLCK;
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

int record_supervisor(int fd, struct error *err)
{
    return write_self(fd, "supervisor", err);
}

int record_command(int fd, struct error *err)
{
    return write_self(fd, "command", err);
}

/* What follows is written over the blank, so a full disk does not stop it. */

void record_problem(int fd, const char *text)
{
    AUTO_TEXT struct text line = {0};
    text_add_printable(&line, text);
    append(fd, "problem %.500s\n", text_get(&line));
}

void record_clearing(int fd)
{
    append(fd, "clearing\n");
}

void record_exited(int fd, int wait_status)
{
    append(fd, "exited %d\n", wait_status);
}

void record_end(int fd, enum end_cause cause, int wait_status)
{
    append(fd, "end %s %d %" PRId64 "\n", cause_names[cause], wait_status, clock_wall_ms());
}

int record_exit_code(const struct record *record)
{
    int status = record->wait_status;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
