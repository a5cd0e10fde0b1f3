/* logs: a background job's output. */
#include <poll.h>
#include <unistd.h>

#include "api/job_log.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/verbs.h"

#define POLL_MS 100
#define REMOTE_POLL_MS 250

/* Sets *offset to where the last `lines` begin. */
static int find_tail(struct job_log *log, int64_t lines, int64_t *offset, struct error *err)
{
    if ((*offset = job_log_size(log, err)) < 0)
        return -1;
    /* Skip the last byte: even a newline there belongs to the last line. */
    for (int64_t place = *offset - 1; place > 0 && lines > 0;) {
        size_t length = (size_t)MIN(place, JOB_LOG_CHUNK_BYTES);
        place -= (int64_t)length;
        AUTO_TEXT struct text chunk = {0};
        if (job_log_read(log, place, length, &chunk, err) < 0)
            return -1;
        for (length = chunk.length; length && lines > 0;)
            lines -= chunk.data[--length] == '\n';
        *offset = place + (int64_t)length + 1;
    }
    *offset = lines > 0 ? 0 : *offset;
    return 0;
}

static int copy_rest(struct job_log *log, int64_t *offset, struct error *err)
{
    for (;;) {
        AUTO_TEXT struct text chunk = {0};
        if (job_log_read(log, *offset, JOB_LOG_CHUNK_BYTES, &chunk, err) < 0 ||
            fd_write_all(STDOUT_FILENO, chunk.data, chunk.length, err) < 0)
            return -1;
        if (!chunk.length)
            return 0;
        *offset += (int64_t)chunk.length;
    }
}

static int follow_here(struct job_log *log, const char *id, int64_t offset, struct error *err)
{
    struct session *session = log->session;
    AUTO_MESSAGE struct message reply = {0}, wait = {.body = json_pack("{ss s[o]}", "op", "wait",
                                                                       "ids", json_from_bytes(id))};
    for (bool ended = false; !ended;) {
        if (session_send(session, &wait, err) < 0)
            return -1;
        do {
            if (copy_rest(log, &offset, err) < 0)
                return -1;
        } while (poll(&(struct pollfd){session->socket, .events = POLLIN}, 1, POLL_MS) <= 0);
        /* Not session_receive, which would stop the copying while it waited for a new daemon. */
        ended = client_receive(session->socket, &reply, err) == 0;
        if (!ended && err->kind != ERROR_CLOSED)
            return -1;
        fd_close(&session->socket);
    }
    return copy_rest(log, &offset, err);
}

/* Follows a log on another node, and keeps trying while that node or the database is down. */
static int follow_there(struct job_log *log, int64_t offset, struct error *err)
{
    for (bool told = false;; clock_sleep_ms(REMOTE_POLL_MS)) {
        int result = copy_rest(log, &offset, err);
        if (result == 0 ? log->ended : err->kind != ERROR_BUSY)
            return result;
        if (result < 0 && !told)
            log_notice("%s; still waiting", err->text);
        told = result < 0;
    }
}

static int logs(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *id = arguments->operands[0];
    bool follows = option_given(arguments, "follow");
    int64_t lines = UNKNOWN, offset = 0;
    if (option_integer(arguments, "tail", 0, INT64_MAX, &lines, err) < 0)
        return VERB_MISUSED;
    AUTO_JOB_LOG struct job_log log = NO_JOB_LOG;
    for (bool told = false, told_away = false;; clock_sleep_ms(POLL_MS)) {
        job_log_close(&log);
        int opened = job_log_open(session, id, option_value(arguments, "host"), &log, err);
        if (opened < 0 && (!follows || err->kind != ERROR_BUSY))
            return -1;
        if (opened < 0 && !told_away)
            log_notice("%s; still waiting", err->text);
        if ((told_away = opened < 0))
            continue;
        if (!log.found && !told && (log.waiting || log.ended))
            log_notice("job %s %s", id, log.ended ? "has no log" : "has not started");
        told = told || log.waiting;
        if (log.found || log.ended || !follows)
            break;
        lines = UNKNOWN; /* the log does not exist yet, so show all of it */
    }
    if (!log.found)
        return 0;
    if (lines != UNKNOWN && find_tail(&log, lines, &offset, err) < 0)
        return -1;
    if (!follows || log.ended)
        return copy_rest(&log, &offset, err);
    return log.request ? follow_there(&log, offset, err) : follow_here(&log, id, offset, err);
}

static const struct flag_rule logs_options[] = {
    {"follow", NULL, "go on until the job ends; also -f"},
    {"tail", "N", "begin with the last N lines; also -n"},
    {"host", "NAME", "of a job on several hosts; by default the first"},
    {0},
};

const struct verb verb_logs = {
    .name = "logs",
    .synopsis = "[-f] [--tail N] [--host NAME] ID",
    .summary = "print a job's output; with -f, until it ends",
    .examples = "  gpulot logs -f --tail 20 12\n",
    .syntax = {{logs_options}, .min_operands = 1, 1, "a job id"},
    .perform = logs,
};
