#include "pbs/task_client.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include "api/session.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "pbs/task.h"
#include "pbs/task_set.h"

/* Each query costs the database a few statements, so polling backs off while tasks are quiet. */
#define PAUSE_LEAST_MS 5
#define PAUSE_MOST_MS 1000
#define RETRY_MS 250
/* If a host's daemon was replaced just as the job began, its node job has to be sent again. */
#define ARRIVAL_WAIT_MS 10000

struct task_client {
    struct session session;
    const char *host;
    struct message request;
    json_t *query; /* borrowed from the request */
    int64_t began_ms, active_ms;
    bool answered, delayed;
};

static void task_client_clear(struct task_client *client)
{
    session_close(&client->session);
    message_clear(&client->request);
}

void pbs_ending_signals(sigset_t *set)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigemptyset(set);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        /* Leave an ignored signal ignored, as under nohup. */
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(set, signals[i]);
    }
}

static int compose(struct task_client *client, char *const *command, json_t *slots,
                   struct error *err)
{
    uint64_t key;
    if (getrandom(&key, sizeof key, 0) != sizeof key)
        return error_errno(err, errno, "cannot draw a random number");
    AUTO_FREE char *job = pbs_task_job(err), *directory = get_current_dir_name();
    if (!job || pbs_task_changes(&client->request.attachment, err) < 0)
        return -1;
    json_t *argv = json_array();
    for (; *command; command++)
        json_array_append_new(argv, json_from_bytes(*command));
    client->query =
        json_pack("{so so sO so s[ii] s[]}", "key", json_sprintf("%016" PRIx64, key), "argv", argv,
                  "slots", slots, "directory", json_from_bytes(directory), "read", 0, 0, "signals");
    client->request.body = json_pack("{ss ss so so}", "op", "ask", "id", job, "host",
                                     json_from_bytes(client->host), "question", client->query);
    return 0;
}

/* Later queries must not start the tasks. */
static void drop_start(struct task_client *client)
{
    json_object_del(client->query, "argv");
    json_object_del(client->query, "slots");
    json_object_del(client->query, "directory");
    text_clear(&client->request.attachment);
}

static void pause_for(struct task_client *client, int64_t pause_ms)
{
    sigset_t ending;
    pbs_ending_signals(&ending);
    struct timespec pause = {pause_ms / 1000, pause_ms % 1000 * 1000000};
    int signal = sigtimedwait(&ending, NULL, &pause);
    if (signal < 0)
        return;
    json_array_append_new(json_object_get(client->query, "signals"), json_integer(signal));
    drop_start(client);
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

/* Writes whole lines where possible, in writes that a pipe takes atomically, so that other hosts'
 * lines do not land inside ours. False if nobody reads. */
static bool write_lines(int fd, const char *bytes, size_t length)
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

static void copy_output(struct task_client *client, const json_t *answer, const struct text *output)
{
    static const int targets[PBS_STREAM_COUNT] = {STDOUT_FILENO, STDERR_FILENO};
    json_t *read = json_object_get(client->query, "read");
    size_t at = 0;
    for (enum pbs_stream i = 0; i < PBS_STREAM_COUNT; i++) {
        json_int_t given =
            json_integer_value(json_array_get(json_object_get(answer, "lengths"), i));
        size_t length = MIN((size_t)given, output->length - at);
        if (!length)
            continue;
        json_int_t had = json_integer_value(json_array_get(read, i)) + (json_int_t)length;
        bool wanted = write_lines(targets[i], output->data + at, length);
        json_array_set_new(read, i, wanted ? json_integer(had) : json_null());
        client->active_ms = clock_steady_ms();
        at += length;
    }
}

static int take_statuses(const struct task_client *client, const json_t *given, size_t count,
                         int *statuses, struct error *err)
{
    const json_t *signal = json_array_get(json_object_get(client->query, "signals"), 0);
    if (json_array_size(given) != count && !signal)
        return error_set(err, ERROR_REFUSED, "the job is ending there");
    for (size_t i = 0; i < count; i++)
        statuses[i] = (int)(json_array_size(given) ? json_integer_value(json_array_get(given, i))
                                                   : 128 + json_integer_value(signal));
    return 0;
}

int pbs_task_client_run(const char *host, char *const *command, json_t *slots, int *statuses,
                        struct error *err)
{
    AUTO(task_client_clear)
    struct task_client client = {.host = host, .began_ms = clock_steady_ms()};
    client.active_ms = client.began_ms;
    if (session_open_quietly(&client.session, err) < 0 || compose(&client, command, slots, err) < 0)
        return -1;
    for (;;) {
        AUTO_MESSAGE struct message reply = {0};
        if (ask(&client, &reply, err) < 0)
            return -1;
        const json_t *answer = json_object_get(reply.body, "answer");
        const json_t *given = json_object_get(answer, "statuses");
        copy_output(&client, answer, &reply.attachment);
        if (given) {
            /* Acknowledge the last bytes, so that the task server frees them. */
            if (reply.attachment.length)
                json_decref(session_ask(&client.session, json_incref(client.request.body), err));
            return take_statuses(&client, given, json_array_size(slots), statuses, err);
        }
        int64_t idle_ms = clock_steady_ms() - client.active_ms;
        bool has_more = reply.attachment.length >= PBS_CHUNK_BYTES;
        pause_for(&client, has_more ? 0 : MIN(PAUSE_LEAST_MS + idle_ms / 4, PAUSE_MOST_MS));
    }
}
