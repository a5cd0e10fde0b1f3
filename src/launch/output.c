#include "launch/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/message.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

#define STREAMS_MOST 2
#define CHUNK_BYTES (64 << 10)
#define TAIL_MOST_BYTES (16 << 20)
/* Time for a helper such as the tee of `cmd > >(tee log)` to write its last. */
#define SETTLE_MS 100
/* Less than a daemon waits for a supervisor. A file server that hangs must not hold the cards. */
#define FINISH_WAIT_MS 4000

struct stream {
    int pipe, file;
    int64_t max_bytes; /* or 0 */
    int64_t lost_bytes;
    int errnum; /* that lost them */
};

struct copier {
    int control;
    struct stream streams[STREAMS_MOST];
    size_t count;
    int64_t finish_at_ms; /* or 0 */
    char *note;
};

/* Keeps the first half of what is allowed, and the latest lines. */
static void shorten(const struct stream *stream, int64_t size)
{
    static const char mark[] =
        "\ngpulot: the log reached history.max_log, so output is left out here\n";
    int64_t tail_bytes = MIN(stream->max_bytes / 4, TAIL_MOST_BYTES);
    AUTO_TEXT struct text tail = {0};
    if (fd_read_at(stream->file, size - tail_bytes, (size_t)tail_bytes, &tail, NULL) < 0 ||
        ftruncate(stream->file, stream->max_bytes / 2) < 0)
        return;
    const char *newline = memchr(text_get(&tail), '\n', tail.length);
    size_t skipped = newline ? (size_t)(newline + 1 - tail.data) : 0;
    IGNORE(fd_write_all(stream->file, mark, sizeof mark - 1, NULL));
    IGNORE(fd_write_all(stream->file, text_get(&tail) + skipped, tail.length - skipped, NULL));
}

static void confess_loss(struct stream *stream)
{
    if (!stream->lost_bytes)
        return;
    AUTO_FREE char *line =
        xasprintf("\ngpulot: up to %" PRId64 " bytes of output were lost here: %s\n",
                  stream->lost_bytes, strerror(stream->errnum));
    if (fd_write_all(stream->file, line, strlen(line), NULL) == 0)
        stream->lost_bytes = 0;
}

/* A full disk must not stop the job. */
static void append(struct stream *stream, const char *bytes, size_t length)
{
    int64_t size = stream->max_bytes ? lseek(stream->file, 0, SEEK_END) : 0;
    if (stream->max_bytes && size + (int64_t)length > stream->max_bytes)
        shorten(stream, size);
    confess_loss(stream);
    if (!stream->lost_bytes && fd_write_all(stream->file, bytes, length, NULL) == 0)
        return;
    stream->errnum = stream->lost_bytes ? stream->errnum : errno;
    stream->lost_bytes += (int64_t)length;
}

static void copy_chunk(struct stream *stream)
{
    char chunk[CHUNK_BYTES];
    ssize_t length = read(stream->pipe, chunk, sizeof chunk);
    if (length > 0)
        append(stream, chunk, (size_t)length);
    else
        fd_close(&stream->pipe);
}

/* To standard error, which is the last of the streams. */
static void add_line(struct copier *copier, const char *line)
{
    if (line && copier->count)
        append(&copier->streams[copier->count - 1], line, strlen(line));
}

static void take_message(struct copier *copier)
{
    AUTO_MESSAGE struct message message = {0};
    if (message_receive(copier->control, &message, NULL) < 0) {
        fd_close(&copier->control);
    } else if (message.fd_count == 2 && copier->count < STREAMS_MOST) {
        copier->streams[copier->count++] =
            (struct stream){message.fds[0], message.fds[1],
                            .max_bytes = json_get_integer(message.body, "max_bytes", 0)};
        message.fd_count = 0;
    } else if (json_get_string(message.body, "line", NULL)) {
        add_line(copier, json_get_string(message.body, "line", ""));
    } else if (!copier->finish_at_ms) {
        copier->finish_at_ms = clock_steady_ms() + SETTLE_MS;
        copier->note = json_get_bytes(message.body, "note");
    }
}

/* Returns false once there is nothing more to wait for. */
static bool copy_some(struct copier *copier)
{
    struct pollfd ready[1 + STREAMS_MOST] = {
        {copier->finish_at_ms ? -1 : copier->control, .events = POLLIN}};
    bool any_open = ready[0].fd >= 0;
    for (size_t i = 0; i < copier->count; i++) {
        ready[1 + i] = (struct pollfd){copier->streams[i].pipe, .events = POLLIN};
        any_open = any_open || copier->streams[i].pipe >= 0;
    }
    int wait_ms = copier->finish_at_ms ? (int)MAX(copier->finish_at_ms - clock_steady_ms(), 0) : -1;
    if (!any_open || poll(ready, 1 + copier->count, wait_ms) == 0)
        return false;
    for (size_t i = 0; i < copier->count; i++) {
        if (ready[1 + i].revents)
            copy_chunk(&copier->streams[i]);
        /* A pipe that still has a writer by now could go on for ever. */
        if (!wait_ms && !(ready[1 + i].revents & POLLHUP))
            fd_close(&copier->streams[i].pipe);
    }
    if (ready[0].revents)
        take_message(copier);
    return true;
}

void output_copy(int control)
{
    struct copier copier = {.control = control};
    while (copy_some(&copier))
        ;
    AUTO_FREE char *note = copier.note;
    add_line(&copier, note);
    for (struct stream *stream = copier.streams; stream < copier.streams + copier.count; stream++) {
        confess_loss(stream);
        fd_close(&stream->pipe);
        fd_close(&stream->file);
    }
    fd_close(&copier.control);
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int hand_over(int control, int fd, int64_t max_bytes, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, errno, "cannot make a pipe for its output");
    AUTO_CLOSE int writer = ends[1];
    AUTO_MESSAGE struct message message = {json_pack("{sI}", "max_bytes", (json_int_t)max_bytes),
                                           .fds = {ends[0], fcntl(fd, F_DUPFD_CLOEXEC, 0)},
                                           .fd_count = 2};
    if (message_send(control, &message, err) < 0)
        return error_wrap(err, "cannot hand over its output");
    dup2(writer, fd);
    return 0;
}

int output_hand_over(int control, int log, int64_t max_log_bytes, struct error *err)
{
    bool joined = is_same_file(STDOUT_FILENO, STDERR_FILENO);
    if (hand_over(control, STDOUT_FILENO, is_same_file(STDOUT_FILENO, log) ? max_log_bytes : 0,
                  err) < 0)
        return -1;
    if (joined)
        return MIN(dup2(STDOUT_FILENO, STDERR_FILENO), 0);
    return hand_over(control, STDERR_FILENO, 0, err);
}

void output_add_note(int control, const char *note)
{
    /* The job may be in the middle of a line. */
    AUTO_MESSAGE struct message message = {
        .body = json_pack("{so}", "line", json_sprintf("\ngpulot: %s\n", note))};
    IGNORE(message_send(control, &message, NULL));
}

void output_finish(int control, const char *note)
{
    AUTO_FREE char *line = note ? xasprintf("gpulot: %s\n", note) : NULL;
    AUTO_MESSAGE struct message message = {.body =
                                               json_pack("{so}", "note", json_from_bytes(line))};
    if (message_send(control, &message, NULL) == 0)
        poll(&(struct pollfd){control, .events = POLLIN}, 1, FINISH_WAIT_MS);
}
