/* logs: a background job's output. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "api/job_log.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/verbs.h"

#define POLL_MS 100
#define CHUNK_BYTES 65536

static void seek_to_tail(int fd, int64_t lines)
{
    off_t end = lseek(fd, 0, SEEK_END);
    /* The last byte belongs to the last line, whatever it is. */
    for (off_t place = end - 1; place > 0 && lines > 0;) {
        char chunk[CHUNK_BYTES];
        size_t length = (size_t)MIN(place, CHUNK_BYTES);
        place -= (off_t)length;
        if (pread(fd, chunk, length, place) != (ssize_t)length)
            break;
        while (length && lines > 0)
            lines -= chunk[--length] == '\n';
        end = place + (off_t)length + 1;
    }
    lseek(fd, lines > 0 ? 0 : end, SEEK_SET);
}

static int copy_rest(int fd, struct error *err)
{
    char chunk[CHUNK_BYTES];
    for (ssize_t length; (length = read(fd, chunk, sizeof chunk));) {
        if (length < 0)
            return error_errno(err, errno, "cannot read the log");
        if (fd_write_all(STDOUT_FILENO, chunk, (size_t)length, err) < 0)
            return -1;
    }
    return 0;
}

static int follow(struct session *session, const char *id, int fd, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0}, wait = {.body = json_pack("{ss s[o]}", "op", "wait",
                                                                       "ids", json_from_bytes(id))};
    for (bool ended = false; !ended;) {
        if (session_send(session, &wait, err) < 0)
            return -1;
        do {
            if (copy_rest(fd, err) < 0)
                return -1;
        } while (poll(&(struct pollfd){session->socket, .events = POLLIN}, 1, POLL_MS) <= 0);
        /* Not session_receive, which would wait for a new daemon without copying meanwhile. */
        ended = client_receive(session->socket, &reply, err) == 0;
        if (!ended && err->kind != ERROR_CLOSED)
            return -1;
        fd_close(&session->socket);
    }
    return copy_rest(fd, err);
}

static int logs(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands[0];
    bool follows = option_given(arguments, "follow");
    int64_t lines = UNKNOWN;
    if (option_integer(arguments, "tail", 0, INT64_MAX, &lines, err) < 0)
        return VERB_MISUSED;
    struct job_log log = {.fd = -1};
    for (bool told = false;; clock_sleep_ms(POLL_MS)) {
        if (job_log_open(session, id, &log, err) < 0)
            return -1;
        if (log.fd < 0 && !told && (log.waiting || log.ended))
            log_notice("job %s %s", id, log.ended ? "has no log" : "has not started");
        told = told || log.waiting;
        if (log.fd >= 0 || log.ended || !follows)
            break;
        lines = UNKNOWN; /* all that it writes from now on is new */
    }
    AUTO_CLOSE int fd = log.fd;
    if (fd < 0)
        return 0;
    if (lines != UNKNOWN)
        seek_to_tail(fd, lines);
    return follows && !log.ended ? follow(session, id, fd, err) : copy_rest(fd, err);
}

static const struct flag_rule logs_options[] = {
    {"follow", NULL, "go on until the job ends; also -f"},
    {"tail", "N", "begin with the last N lines; also -n"},
    {0},
};

const struct verb verb_logs = {
    .name = "logs",
    .synopsis = "[-f] [--tail N] ID",
    .summary = "print a job's output; with -f, until it ends",
    .examples = "  gpulot logs -f --tail 20 12\n",
    .syntax = {{logs_options}, .min_operands = 1, 1, "a job id"},
    .perform = logs,
};
