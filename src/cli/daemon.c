/* daemon start, stop and status. */
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/output.h"
#include "base/process.h"
#include "cli/verbs.h"

#define STOP_WAIT_MS 30000
#define TERM_WAIT_MS 3000

static bool await_exit(struct process process, int64_t patience_ms)
{
    for (int64_t end_ms = clock_steady_ms() + patience_ms;
         process_alive(process) && clock_steady_ms() < end_ms;)
        clock_sleep_ms(2);
    return !process_alive(process);
}

/* The daemon is made to survive any death, so this loses nothing. */
static int stop_by_signals(struct process daemon, struct error *err)
{
    if (!daemon.pid || (geteuid() != 0 && process_owner(daemon.pid) != geteuid()))
        return error_set(err, ERROR_DENIED, "gpulotd does not answer, and only root can end it");
    log_notice("gpulotd (pid %d) does not answer, so it is being ended by signals", daemon.pid);
    process_signal(daemon, SIGTERM);
    process_signal(daemon, SIGCONT);
    if (!await_exit(daemon, TERM_WAIT_MS))
        process_signal(daemon, SIGKILL);
    return 0;
}

/* Never starts a daemon. If none is running, or it exits before replying, the pid is null. */
static json_t *ask_if_running(struct session *session, const char *op, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0}, request = {.body = json_pack("{ss}", "op", op)};
    session->socket = client_connect(&session->instance, err);
    if (session->socket >= 0 && client_call(session->socket, &request, &reply, err) == 0)
        return TAKE(reply.body);
    struct process unanswering = {0};
    if (session->socket >= 0 && err->kind == ERROR_BUSY && string_equal(op, "stop")) {
        unanswering = client_daemon(session->socket);
        if (stop_by_signals(unanswering, err) < 0)
            return NULL;
    } else if (err->kind != ERROR_CLOSED && err->kind != ERROR_NOT_FOUND) {
        return NULL;
    }
    return json_pack("{so sn sn sb so}", "pid",
                     json_known(unanswering.pid ? unanswering.pid : UNKNOWN), "version",
                     "metrics_url", "system", session->instance.system, "state_folder",
                     json_from_bytes(session->instance.state_folder));
}

static int finish_stopping(json_t *daemon, struct error *err)
{
    struct process process = process_identify((pid_t)json_get_integer(daemon, "pid", 0));
    if (!await_exit(process, STOP_WAIT_MS))
        return error_set(err, ERROR_SYSTEM, "gpulotd (pid %d) has not stopped", process.pid);
    if (json_get_integer(daemon, "jobs", 0))
        log_notice("running jobs go on; waiting ones start when gpulotd is back");
    return json_object_update_new(daemon, json_pack("{sn sn sn}", "pid", "version", "metrics_url"));
}

static int administer(struct session *session, const struct arguments *arguments, struct error *err)
{
    const char *action = arguments->operands[0];
    AUTO_JSON json_t *daemon = NULL;
    if (string_equal(action, "start")) {
        daemon = session_ask(session, json_pack("{ss}", "op", "daemon"), err);
    } else if (string_equal(action, "status")) {
        daemon = ask_if_running(session, "daemon", err);
    } else if (string_equal(action, "stop")) {
        daemon = ask_if_running(session, "stop", err);
    } else {
        error_set(err, ERROR_INVALID, "'%.80s' is not start, stop or status", action);
        return VERB_MISUSED;
    }
    bool stops = string_equal(action, "stop") && json_get_integer(daemon, "pid", 0);
    if (!daemon || (stops && finish_stopping(daemon, err) < 0))
        return -1;
    json_object_del(daemon, "jobs");
    if (option_given(arguments, "json"))
        print_json(daemon);
    else if (json_is_null(json_object_get(daemon, "pid")))
        print_line("gpulotd %s.", stops ? "has stopped" : "is not running");
    else
        print_line("gpulotd %s is running as pid %s, with its state in %s.",
                   cell_of(daemon, "version").text, cell_of(daemon, "pid").text,
                   cell_of(daemon, "state_folder").text);
    return 0;
}

const struct verb verb_daemon = {
    .name = "daemon",
    .synopsis = "start|stop|status [--json]",
    .summary = "start, stop or ask after gpulotd; stopping it ends no job",
    .examples = "  gpulot daemon status\n"
                "  gpulot daemon stop\n",
    .syntax = {{json_option}, .min_operands = 1, 1, "start, stop or status"},
    .perform = administer,
};
