#include "daemon/member/line.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "launch/helper.h"

#define RETRY_MS 750
#define PULSE_MS 2000
#define SILENCE_MS 15000
#define FAREWELL_MS 1000
#define FRAMES_AT_ONCE 256

struct line {
    struct daemon *daemon;
    void (*on_letter)(struct message *letter, void *context);
    void (*on_loss)(const char *reason, void *context);
    pid_t pid; /* 0 while there is no link */
    int fd;
    struct event *readable, *writable;
    struct frame in, out;
    int64_t started_ms, heard_ms, pulsed_ms;
};

/* A link that sees its socket close tells the cluster that we have gone, given the time. */
static void stop(struct line *line, int64_t patience_ms)
{
    if (!line->pid)
        return;
    event_free(line->readable);
    event_free(line->writable);
    frame_clear(&line->in);
    frame_clear(&line->out);
    close(line->fd);
    int64_t end_ms = clock_steady_ms() + patience_ms;
    while (waitpid(line->pid, NULL, WNOHANG) == 0) {
        if (clock_steady_ms() >= end_ms)
            kill(line->pid, SIGKILL);
        clock_sleep_ms(1);
    }
    line->pid = 0;
}

static void lose(struct line *line, const char *reason)
{
    stop(line, 0);
    line->on_loss(reason, line->daemon);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct line *line = context;
    for (int i = 0; i < FRAMES_AT_ONCE; i++) {
        AUTO_MESSAGE struct message frame = {0}, letter = {0};
        int received = frame_receive(&line->in, fd, &frame, NULL);
        if (received == 0)
            return;
        AUTO_FREE char *failure = json_get_bytes(frame.body, "failure");
        if (received < 0 || failure) {
            lose(line, failure ? failure : "gpulot-cluster has died");
            return;
        }
        line->heard_ms = clock_steady_ms();
        if (frame.attachment.length) {
            letter_open(&frame.attachment, &letter);
            line->on_letter(&letter, line->daemon);
        }
    }
}

/* A step follows every event, and flushes. */
static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

static int start(struct line *line, struct error *err)
{
    const struct daemon *d = line->daemon;
    line->started_ms = line->heard_ms = clock_steady_ms();
    char *argv[] = {"gpulot-cluster", "--link", d->instance.system ? "system" : "private",
                    d->identity, NULL};
    pid_t pid = 0;
    if ((line->fd = helper_start(argv, SOCK_NONBLOCK, &pid, err)) < 0)
        return -1;
    line->pid = pid;
    line->readable = event_new(d->events, line->fd, EV_READ | EV_PERSIST, on_readable, line);
    line->writable = event_new(d->events, line->fd, EV_WRITE, on_writable, line);
    return event_add(line->readable, NULL);
}

struct line *line_new(struct daemon *d, void (*on_letter)(struct message *letter, void *context),
                      void (*on_loss)(const char *reason, void *context))
{
    struct line *line = xcalloc(1, sizeof *line);
    *line = (struct line){d, on_letter, on_loss, .in.max_bytes = LETTER_MAX_BYTES,
                          .out.max_bytes = LETTER_MAX_BYTES};
    return line;
}

void line_free(struct line *line)
{
    if (line)
        stop(line, FAREWELL_MS);
    free(line);
}

void line_send(struct line *line, const char *host, const json_t *letter,
               const struct text *attachment)
{
    AUTO_MESSAGE struct message frame = {.body = json_pack("{ss}", "to", host)};
    letter_seal(letter, attachment, &frame.attachment);
    struct error err;
    if (line->pid && frame_pack(&line->out, &frame, &err) < 0)
        log_notice("cannot write to the cluster: %s", err.text);
}

void line_flush(struct line *line)
{
    struct error err;
    /* Not sooner, since a link must not inherit the pipe on which a client waits for our start. */
    if (!line->started_ms && start(line, &err) < 0)
        line->on_loss(err.text, line->daemon);
    /* If it has failed, reading finds out why. */
    if (line->pid && frame_send(&line->out, line->fd, NULL) == 0)
        event_add(line->writable, NULL);
}

void line_tick(struct line *line)
{
    int64_t now_ms = clock_steady_ms();
    if (line->pid && now_ms - line->heard_ms > SILENCE_MS)
        lose(line, "the database does not answer");
    if (line->pid && now_ms - line->pulsed_ms >= PULSE_MS) {
        AUTO_MESSAGE struct message pulse = {.body = json_object()};
        IGNORE(frame_pack(&line->out, &pulse, NULL));
        line->pulsed_ms = now_ms;
    }
    if (!line->pid && now_ms - line->started_ms >= RETRY_MS)
        line->started_ms = 0;
}
