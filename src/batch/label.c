#include "batch/label.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "batch/dialect.h"
#include "batch/signals.h"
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

struct labelled {
    const char *label;
    int source, target;
    struct text line; /* that has yet to end */
};

static void end_line(struct labelled *stream, struct text *lines)
{
    text_add(lines, stream->label);
    text_add_bytes(lines, text_get(&stream->line), stream->line.length);
    text_add(lines, "\n");
    text_clear(&stream->line);
}

/* Returns how many bytes it read. */
static size_t copy_some(struct labelled *stream)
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
static void finish(struct labelled *stream)
{
    int left = 0;
    ioctl(stream->source, FIONREAD, &left);
    for (size_t got = 1; left > 0 && got; left -= (int)got)
        got = copy_some(stream);
    AUTO_TEXT struct text last = {0};
    if (stream->line.length)
        end_line(stream, &last);
    batch_write_lines(stream->target, last.data, last.length);
}

static _Noreturn void follow(pid_t task, struct labelled *streams)
{
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK), status = 0;
    while (waitpid(task, &status, WNOHANG) == 0) {
        struct pollfd ready[] = {{streams[0].source, .events = POLLIN},
                                 {streams[1].source, .events = POLLIN},
                                 {signals, .events = POLLIN}};
        poll(ready, ARRAY_LEN(ready), -1);
        for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++) {
            if (ready[i].revents)
                copy_some(&streams[i]);
        }
        /* A signal that ends a task is sent to its descendants too. */
        for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
            if ((pid_t)info.ssi_pid == getppid() && !batch_signal_ends((int)info.ssi_signo))
                kill(task, (int)info.ssi_signo);
        }
    }
    for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++)
        finish(&streams[i]);
    batch_end_like(status);
}

void batch_label_output(const char *label)
{
    batch_signals_block_all();
    int pipes[BATCH_STREAM_COUNT][2];
    pid_t task =
        pipe2(pipes[BATCH_OUTPUT], O_CLOEXEC) < 0 || pipe2(pipes[BATCH_ERRORS], O_CLOEXEC) < 0
            ? -1
            : fork();
    if (task < 0) {
        log_notice("cannot start a task: %s", strerror(errno));
        _exit(EXIT_REFUSED);
    }
    if (task == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(pipes[BATCH_OUTPUT][1], STDOUT_FILENO);
        dup2(pipes[BATCH_ERRORS][1], STDERR_FILENO);
        return;
    }
    /* Whoever started us expects that an exec has closed their descriptors. */
    int death_signal = 0;
    if (prctl(PR_GET_PDEATHSIG, &death_signal) == 0 && death_signal)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    int sources[] = {pipes[BATCH_OUTPUT][0], pipes[BATCH_ERRORS][0]};
    process_keep_only(sources, ARRAY_LEN(sources));
    close(STDIN_FILENO);
    struct labelled streams[] = {{label, sources[0], .target = STDOUT_FILENO},
                                 {label, sources[1], .target = STDERR_FILENO}};
    follow(task, streams);
}
