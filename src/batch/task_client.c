#include "batch/task_client.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/session.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "batch/label.h"
#include "batch/task.h"
#include "batch/task_set.h"

/* Each query costs the database a few statements, so polling backs off while tasks are quiet. */
#define PAUSE_LEAST_MS 5
#define PAUSE_MOST_MS 1000
#define TERMINAL_PAUSE_MOST_MS 200
#define RETRY_MS 250
/* If a host's daemon was replaced just as the job began, its node job has to be sent again. */
#define ARRIVAL_WAIT_MS 10000

struct task_client {
    struct session session;
    const struct batch_remote_tasks *remote;
    const char *host;
    struct message request;
    json_t *query; /* borrowed from the request */
    int64_t began_ms, active_ms;
    bool answered, delayed;
    int signals;
    int input;        /* -1 once it has ended, or nobody reads it */
    int64_t input_at; /* the offset of the request's attachment, once that is input */
};

static void task_client_clear(struct task_client *client)
{
    session_close(&client->session);
    message_clear(&client->request);
    fd_close(&client->signals);
}

static int compose(struct task_client *client, struct error *err)
{
    const struct batch_remote_tasks *remote = client->remote;
    if (batch_task_changes(remote->spawn->first_environment, &client->request.attachment, err) < 0)
        return -1;
    char key[RANDOM_NAME_SIZE];
    random_name(key);
    AUTO_FREE char *directory = get_current_dir_name();
    json_t *argv = json_array(), *slots = json_array(), *details = json_array();
    for (char *const *word = remote->spawn->command; *word; word++)
        json_array_append_new(argv, json_from_bytes(*word));
    for (size_t i = 0; i < remote->count; i++) {
        const struct batch_task *task = &remote->tasks[remote->places[i]];
        json_array_append_new(slots, json_integer(task->slot));
        json_array_append(details, task->details ? task->details : json_null());
    }
    client->query =
        json_pack("{ss so so so so s[ii] s[]}", "key", key, "argv", argv, "slots", slots, "details",
                  details, "directory", json_from_bytes(directory), "read", 0, 0, "signals");
    client->request.body =
        json_pack("{ss ss so so}", "op", "ask", "id", job_id_label(remote->spawn->job).text, "host",
                  json_from_bytes(client->host), "question", client->query);
    return 0;
}

/* Later queries must not start the tasks. */
static void drop_start(struct task_client *client)
{
    if (json_object_del(client->query, "argv") < 0)
        return;
    json_object_del(client->query, "slots");
    json_object_del(client->query, "details");
    json_object_del(client->query, "directory");
    text_clear(&client->request.attachment);
}

static void read_signals(struct task_client *client)
{
    for (struct signalfd_siginfo info; read(client->signals, &info, sizeof info) == sizeof info;) {
        int signal = info.ssi_code == SI_QUEUE ? info.ssi_int : SIGTERM;
        json_array_append_new(json_object_get(client->query, "signals"), json_integer(signal));
        if (batch_signal_ends(signal))
            drop_start(client);
        client->active_ms = clock_steady_ms();
    }
}

static void read_input(struct task_client *client)
{
    char buffer[1 << 16];
    ssize_t length = read(client->input, buffer, sizeof buffer);
    text_add_bytes(&client->request.attachment, buffer, (size_t)MAX(length, 0));
    if (length == 0 || (length < 0 && errno != EAGAIN)) {
        fd_close(&client->input);
        json_object_set_new(client->query, "input_ends", json_true());
    }
    client->active_ms = clock_steady_ms();
}

/* Input waits until the tasks have started, and have taken what came before it. */
static void pause_for(struct task_client *client, int64_t pause_ms)
{
    bool wants_input = client->answered && !client->request.attachment.length;
    struct pollfd ready[] = {{client->signals, .events = POLLIN},
                             {wants_input ? client->input : -1, .events = POLLIN}};
    poll(ready, ARRAY_LEN(ready), (int)pause_ms);
    read_signals(client);
    if (ready[1].revents)
        read_input(client);
}

static void describe_input(struct task_client *client)
{
    struct winsize size;
    if (client->answered)
        json_object_set_new(client->query, "input_at", json_integer(client->input_at));
    if (client->remote->spawn->has_terminal && ioctl(client->input, TIOCGWINSZ, &size) == 0)
        json_object_set_new(client->query, "terminal", json_pack("[ii]", size.ws_row, size.ws_col));
}

static void forget_input(struct task_client *client, const json_t *answer)
{
    struct text *unsent = &client->request.attachment;
    int64_t taken = json_get_integer(answer, "input_taken", UNKNOWN);
    size_t length = taken == UNKNOWN
                        ? unsent->length
                        : MIN((size_t)MAX(taken - client->input_at, 0), unsent->length);
    if (taken == UNKNOWN)
        fd_close(&client->input);
    if (!length)
        return;
    client->input_at += (int64_t)length;
    unsent->length -= length;
    memmove(unsent->data, unsent->data + length, unsent->length + 1);
    client->active_ms = clock_steady_ms();
}

static bool is_passing(const struct task_client *client, const struct error *err)
{
    if (err->kind == ERROR_NOT_FOUND)
        return !client->answered && !json_array_size(json_object_get(client->query, "signals")) &&
               clock_steady_ms() - client->began_ms < ARRIVAL_WAIT_MS;
    return err->kind == ERROR_BUSY || err->kind == ERROR_CLOSED;
}

static int ask(struct task_client *client, struct message *reply, struct error *err)
{
    describe_input(client);
    while (session_exchange(&client->session, &client->request, reply, err) < 0) {
        if (!is_passing(client, err))
            return -1;
        if (!client->delayed)
            log_notice("waiting for %s: %s", client->host, err->text);
        client->delayed = true;
        pause_for(client, RETRY_MS);
    }
    client->answered = true;
    client->delayed = false;
    drop_start(client);
    return 0;
}

static void copy_output(struct task_client *client, const json_t *answer, const struct text *output)
{
    static const int targets[BATCH_STREAM_COUNT] = {STDOUT_FILENO, STDERR_FILENO};
    json_t *read = json_object_get(client->query, "read");
    size_t at = 0;
    for (enum batch_stream i = 0; i < BATCH_STREAM_COUNT; i++) {
        json_int_t given =
            json_integer_value(json_array_get(json_object_get(answer, "lengths"), i));
        size_t length = MIN((size_t)given, output->length - at);
        if (!length)
            continue;
        json_int_t had = json_integer_value(json_array_get(read, i)) + (json_int_t)length;
        bool wanted = batch_write_lines(targets[i], output->data + at, length);
        json_array_set_new(read, i, wanted ? json_integer(had) : json_null());
        client->active_ms = clock_steady_ms();
        at += length;
    }
}

/* A task server of release 0.1.0 gives only exit codes, and only at the end. */
static void take_statuses(const struct task_client *client, const json_t *answer)
{
    const struct batch_remote_tasks *remote = client->remote;
    const json_t *ends = json_object_get(answer, "ends"),
                 *codes = json_object_get(answer, "statuses");
    bool is_news = false;
    for (size_t i = 0; i < remote->count; i++) {
        const json_t *end = json_array_get(ends ? ends : codes, i);
        int *status = &remote->statuses[remote->places[i]], value = (int)json_integer_value(end);
        if (!json_is_integer(end) || *status != UNKNOWN)
            continue;
        *status = ends ? value : W_EXITCODE(value & 0xff, 0);
        is_news = true;
    }
    if (is_news && remote->spawn->ends_at_failure)
        kill(getppid(), SIGCHLD);
}

/* For tasks that were never started. */
static int explain_absence(const struct task_client *client, struct error *err)
{
    const json_t *signals = json_object_get(client->query, "signals");
    if (!json_array_size(signals))
        return error_set(err, ERROR_REFUSED, "the job is ending there");
    for (size_t i = 0; i < client->remote->count; i++)
        client->remote->statuses[client->remote->places[i]] =
            (int)json_integer_value(json_array_get(signals, json_array_size(signals) - 1));
    return 0;
}

int batch_task_client_run(const struct batch_remote_tasks *remote, struct error *err)
{
    sigset_t relayed;
    sigemptyset(&relayed);
    sigaddset(&relayed, BATCH_SIGNAL_RELAY);
    batch_signals_block_all();
    AUTO(task_client_clear)
    struct task_client client = {.remote = remote,
                                 .host = remote->tasks[*remote->places].host,
                                 .began_ms = clock_steady_ms(),
                                 .active_ms = clock_steady_ms(),
                                 .signals = signalfd(-1, &relayed, SFD_NONBLOCK | SFD_CLOEXEC),
                                 .input = remote->input};
    if (session_open_quietly(&client.session, err) < 0 || compose(&client, err) < 0)
        return -1;
    for (;;) {
        AUTO_MESSAGE struct message reply = {0};
        if (ask(&client, &reply, err) < 0)
            return -1;
        const json_t *answer = json_object_get(reply.body, "answer");
        const json_t *codes = json_object_get(answer, "statuses");
        forget_input(&client, answer);
        copy_output(&client, answer, &reply.attachment);
        take_statuses(&client, answer);
        if (codes) {
            /* Acknowledge the last bytes, so that the task server frees them. */
            if (reply.attachment.length)
                json_decref(session_ask(&client.session, json_incref(client.request.body), err));
            return json_array_size(codes) == remote->count ? 0 : explain_absence(&client, err);
        }
        int64_t idle_ms = clock_steady_ms() - client.active_ms;
        int64_t most_ms = remote->spawn->has_terminal ? TERMINAL_PAUSE_MOST_MS : PAUSE_MOST_MS;
        bool has_more = reply.attachment.length >= BATCH_CHUNK_BYTES;
        pause_for(&client, has_more ? 0 : MIN(PAUSE_LEAST_MS + idle_ms / 4, most_ms));
    }
}
