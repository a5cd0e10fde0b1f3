#include "batch/label.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "launch/command.h"

/* A longer line is passed on in pieces. */
#define LINE_MOST_BYTES (64 << 10)

bool batch_write_lines(int fd, const char *bytes, size_t length)
{
    while (length) {
        size_t piece = MIN(length, PIPE_BUF);
        const char *end = piece < length ? memrchr(bytes, '\n', piece) : NULL;
        ssize_t written = write(fd, bytes, end ? (size_t)(end - bytes) + 1 : piece);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        if (written < 0)
            poll(&(struct pollfd){fd, .events = POLLOUT}, 1, -1);
        bytes += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
    return true;
}

static void end_line(struct batch_labelled *stream, struct text *lines)
{
    text_add(lines, stream->label);
    text_add_bytes(lines, text_get(&stream->line), stream->line.length);
    text_add(lines, "\n");
    text_clear(&stream->line);
}

size_t batch_label_copy(struct batch_labelled *stream)
{
    char buffer[1 << 16];
    ssize_t length = read(stream->source, buffer, sizeof buffer);
    AUTO_TEXT struct text lines = {0};
    for (const char *at = buffer, *end = buffer + MAX(length, 0); at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        text_add_bytes(&stream->line, at, (size_t)((newline ? newline : end) - at));
        if (newline || stream->line.length >= LINE_MOST_BYTES)
            end_line(stream, &lines);
        at = newline ? newline + 1 : end;
    }
    if (length == 0 || !batch_write_lines(stream->target, lines.data, lines.length))
        fd_close(&stream->source);
    return (size_t)MAX(length, 0);
}

/* What the task left running may write for ever, so only what is in the pipe now is copied. */
void batch_label_finish(struct batch_labelled *stream)
{
    int left = 0;
    ioctl(stream->source, FIONREAD, &left);
    for (size_t got = 1; left > 0 && got; left -= (int)got)
        got = batch_label_copy(stream);
    AUTO_TEXT struct text last = {0};
    if (stream->line.length)
        end_line(stream, &last);
    batch_write_lines(stream->target, last.data, last.length);
}
