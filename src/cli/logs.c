/* logs: the output of a background job, or of all an array's members. */
#include <poll.h>
#include <stdio.h>

#include "api/client.h"
#include "api/job_text.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "base/output.h"
#include "cli/log_copy.h"
#include "cli/verbs.h"
#include "job/id.h"
#include "job/state.h"

#define POLL_MS 100
#define REMOTE_POLL_MS 250

struct reader {
    struct session *session;
    const char *host; /* or NULL */
    bool follows;
    int64_t tail_lines;
    struct map cursors; /* by job and host, or by the path of a file that the job was given */
    const struct log_cursor *last; /* that something was copied with */
    bool told_away;
};

static void reader_clear(struct reader *reader)
{
    map_clear(&reader->cursors, free);
}

static struct log_cursor *cursor_of(struct reader *reader, const char *id,
                                    const struct job_log *log)
{
    AUTO_FREE char *key = log->path ? xstrdup(log->path) : xasprintf("%s %s", id, log->host);
    struct log_cursor *cursor = map_get(&reader->cursors, key);
    if (!cursor) {
        cursor = xmemdup(&(struct log_cursor){.tail_lines = reader->tail_lines}, sizeof *cursor);
        map_put(&reader->cursors, key, cursor);
    }
    return cursor;
}

/* `heading`, unless NULL, goes before anything that is copied. */
static int copy_new(struct reader *reader, const char *id, struct job_log *log, const char *heading,
                    struct error *err)
{
    if (!log->found)
        return 0;
    struct log_cursor *cursor = cursor_of(reader, id, log);
    int64_t size = heading ? job_log_size(log, err) : 0;
    if (size < 0)
        return -1;
    if (heading && size != cursor->offset && reader->last != cursor) {
        if (reader->last && reader->last->ends_mid_line)
            putchar('\n');
        print_line("==> %s <==", heading);
        fflush(stdout);
        reader->last = cursor;
    }
    return heading && size == cursor->offset ? 0 : log_copy(log, cursor, err);
}

/* In a cluster, each attempt wrote on its own host. One that cannot be read does not hide the rest.
 */
static void copy_earlier(struct reader *reader, const char *id, const struct job_log *log,
                         const char *heading)
{
    bool wants_all = !reader->host && reader->tail_lines == UNKNOWN;
    for (size_t i = 0; wants_all && i < log->earlier_hosts.count; i++) {
        const char *host = log->earlier_hosts.items[i];
        AUTO_FREE char *key = xasprintf("%s %s before %s", id, host, log->host);
        if (map_get(&reader->cursors, key))
            continue;
        map_put(&reader->cursors, key, xcalloc(1, 1));
        struct error err;
        AUTO_JOB_LOG struct job_log earlier = NO_JOB_LOG;
        if (job_log_open(reader->session, id, host, &earlier, &err) < 0 ||
            copy_new(reader, id, &earlier, heading, &err) < 0)
            log_notice("job %s also has a log on %s: %s", id, host, err.text);
    }
}

/* Leaves `log` open. A follower is patient with a host or a database that is down. */
static int copy_job(struct reader *reader, const char *id, const char *heading, struct job_log *log,
                    struct error *err)
{
    job_log_close(log);
    int result = job_log_open(reader->session, id, reader->host, log, err);
    if (result == 0) {
        copy_earlier(reader, id, log, heading);
        result = copy_new(reader, id, log, heading, err);
    }
    if (result < 0 && (!reader->follows || err->kind != ERROR_BUSY))
        return -1;
    if (result < 0 && !reader->told_away)
        log_notice("%s; still waiting", err->text);
    reader->told_away = result < 0;
    if (result < 0)
        job_log_close(log);
    return 0;
}

/* A job of this host alone has one log, which can be followed while its daemon is away. */
static int follow_here(struct reader *reader, const char *id, struct job_log *log,
                       struct error *err)
{
    struct session *session = reader->session;
    AUTO_MESSAGE struct message reply = {0}, wait = {.body = json_pack("{ss s[o]}", "op", "wait",
                                                                       "ids", json_from_bytes(id))};
    for (bool ended = false; !ended;) {
        if (session_send(session, &wait, err) < 0)
            return -1;
        do {
            if (copy_new(reader, id, log, NULL, err) < 0)
                return -1;
        } while (poll(&(struct pollfd){session->socket, .events = POLLIN}, 1, POLL_MS) <= 0);
        /* Not session_receive, which would stop the copying while it waited for a new daemon. */
        ended = client_receive(session->socket, &reply, err) == 0;
        if (!ended && err->kind != ERROR_CLOSED)
            return -1;
        fd_close(&session->socket);
    }
    return copy_new(reader, id, log, NULL, err);
}

static int read_job(struct reader *reader, const char *id, bool is_clusters, struct error *err)
{
    AUTO_JOB_LOG struct job_log log = NO_JOB_LOG;
    for (bool told = false;; clock_sleep_ms(log.found ? REMOTE_POLL_MS : POLL_MS)) {
        if (copy_job(reader, id, NULL, &log, err) < 0)
            return -1;
        if (!log.found && !told && (log.waiting || log.ended))
            log_notice("job %s %s", id, log.ended ? "has no log" : "has not started");
        told = told || log.waiting;
        if (log.ended || !reader->follows)
            return 0;
        if (log.found && !is_clusters)
            return follow_here(reader, id, &log, err);
        if (!reader->told_away)
            reader->tail_lines = UNKNOWN; /* all of a log that comes later is new */
    }
}

/* One look at an array's members. */
struct round {
    struct reader *reader;
    struct job_id first_live; /* number 0 if all have ended */
    struct error failure;
    bool any_started;
};

static void read_member(json_t *job, void *context)
{
    struct round *round = context;
    struct reader *reader = round->reader;
    const char *id = json_get_string(job, "id", "");
    bool has_ended = job_state_ended(job_state_of(job));
    bool has_started = json_get_string(job, "started_at", NULL) ||
                       json_array_size(json_object_get(job, "attempts"));
    round->any_started = round->any_started || has_started;
    if (has_started && !round->failure.kind && !map_get(&reader->cursors, id)) {
        AUTO_TEXT struct text parameters = {0};
        job_add_parameters(job, &parameters);
        AUTO_FREE char *heading =
            xasprintf("job %s%s%s", id, parameters.length ? ": " : "", text_get(&parameters));
        AUTO_JOB_LOG struct job_log log = NO_JOB_LOG;
        struct error err;
        if (copy_job(reader, id, heading, &log, &err) < 0)
            round->failure = err;
        has_ended = has_ended && !reader->told_away;
        if (has_ended)
            map_put(&reader->cursors, id, xcalloc(1, 1));
    }
    if (!has_ended && !round->first_live.number)
        round->first_live = job_id_of_key(job, "id");
}

static int read_array(struct reader *reader, const char *id, struct error *err)
{
    for (struct job_id from = NO_JOB;; clock_sleep_ms(2 * REMOTE_POLL_MS)) {
        struct round round = {reader, .first_live = NO_JOB};
        json_t *filter = json_pack("{sb ss so*}", "all", 1, "id", id, "from",
                                   from.number ? job_id_to_json(from) : NULL);
        if (session_each_job(reader->session, filter, read_member, &round, err) < 0)
            return -1;
        if (round.failure.kind)
            return error_set(err, round.failure.kind, "%s", round.failure.text);
        if (!round.any_started && !from.number)
            log_notice("job %s %s", id, round.first_live.number ? "has not started" : "has no log");
        if (!reader->follows || !round.first_live.number)
            return 0;
        from = round.first_live;
        reader->tail_lines = UNKNOWN;
    }
}

static int logs(struct session *session, const struct arguments *arguments, struct error *err)
{
    AUTO(reader_clear)
    struct reader reader = {session, option_value(arguments, "host"),
                            option_given(arguments, "follow"), .tail_lines = UNKNOWN};
    struct job_id id;
    if (option_integer(arguments, "tail", 0, INT64_MAX, &reader.tail_lines, err) < 0)
        return VERB_MISUSED;
    if (job_id_parse(arguments->operands[0], &id, err) < 0)
        return -1;
    struct label label = job_id_label(id);
    if (read_job(&reader, label.text, id.number >= CLUSTER_FIRST_NUMBER, err) == 0)
        return 0;
    /* The daemon calls it invalid to ask for the one log of an array. */
    return err->kind == ERROR_INVALID && id.index == NO_INDEX ? read_array(&reader, label.text, err)
                                                              : -1;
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
    .summary = "print a job's output, or an array's; with -f, until it ends",
    .examples = "  gpulot logs -f --tail 20 12\n"
                "  gpulot logs --tail 1 14\n",
    .syntax = {{logs_options}, .min_operands = 1, 1, "a job id"},
    .perform = logs,
};
