#include "batch/task_server.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/map.h"
#include "batch/signals.h"
#include "batch/task_set.h"
#include "launch/supervisor.h"

#define RECONNECT_MS 200
/* How long to stay at the job's end, so that the tasks' last output can be fetched. */
#define LINGER_MS 1500

struct task_server {
    struct instance instance;
    const struct batch_job *job;
    int signals, daemon;
    int64_t connect_at_ms, leave_at_ms;
    bool leaving;
    struct map sets; /* by key; never removed, so that no query starts a set twice */
    struct batch_task_set **watched;
    size_t watched_count;
};

static void free_task_set(void *set)
{
    batch_task_set_free(set);
}

static void task_server_clear(struct task_server *server)
{
    instance_clear(&server->instance);

    fd_close(&server->signals);
    fd_close(&server->daemon);
    map_clear(&server->sets, free_task_set);
    free(server->watched);
}

static void hang_up(struct task_server *server)
{
    fd_close(&server->daemon);
    server->connect_at_ms = clock_steady_ms() + RECONNECT_MS;
}

static void ask_for_query(struct task_server *server, struct message *request)
{
    json_object_update_new(request->body, json_pack("{ss ss}", "op", "serve", "id",
                                                    job_id_label(server->job->id).text));
    struct error err;
    if (client_send(server->daemon, request, &err) < 0)
        hang_up(server);
}

/* Never starts a daemon, since a stopped daemon was stopped on purpose. */
static void connect_if_due(struct task_server *server)
{
    if (server->daemon >= 0 || clock_steady_ms() < server->connect_at_ms)
        return;
    AUTO_MESSAGE struct message request = {.body = json_object()};
    struct error err;
    server->daemon = client_connect(&server->instance, &err);
    if (server->daemon < 0)
        hang_up(server);
    else
        ask_for_query(server, &request);
}

static struct batch_task_set *task_set_for(struct task_server *server, const json_t *query,
                                           const struct text *changes)
{
    const char *key = json_get_string(query, "key", "");
    struct batch_task_set *set = map_get(&server->sets, key);
    if (set)
        return set;
    set = batch_task_set_new(server->job->dialect, server->leaving ? NULL : query, changes);
    map_put(&server->sets, key, set);
    server->watched = xreallocarray(server->watched, server->watched_count + 1, sizeof(void *));
    return server->watched[server->watched_count++] = set;
}

static void answer(struct task_server *server)
{
    AUTO_MESSAGE struct message asked = {0}, request = {0};
    struct error err;
    if (client_receive(server->daemon, &asked, &err) < 0) {
        hang_up(server);
        return;
    }
    const json_t *query = json_object_get(asked.body, "question");
    struct batch_task_set *set = task_set_for(server, query, &asked.attachment);
    request.body =
        json_pack("{sO? so}", "number", json_object_get(asked.body, "number"), "answer",
                  batch_task_set_answer(set, query, &asked.attachment, &request.attachment));
    ask_for_query(server, &request);
}

/* A signal for the whole job reaches each task directly, so it is not forwarded. */
static void read_signals(struct task_server *server)
{
    for (struct signalfd_siginfo info; read(server->signals, &info, sizeof info) == sizeof info;) {
        server->leaving = server->leaving || info.ssi_signo == SIGTERM;
        if ((int)info.ssi_signo == SIGNAL_TARGETED)
            batch_target_signal(job_signal_unpack(info.ssi_int));
    }
}

static void follow_task_sets(struct task_server *server)
{
    size_t kept = 0;
    for (size_t i = 0; i < server->watched_count; i++) {
        batch_task_set_follow(server->watched[i]);
        if (!batch_task_set_is_quiet(server->watched[i]))
            server->watched[kept++] = server->watched[i];
    }
    server->watched_count = kept;
}

static bool may_leave(struct task_server *server)
{
    bool running = false, reported = true;
    for (size_t i = 0; i < server->watched_count; i++) {
        running = running || batch_task_set_is_running(server->watched[i]);
        reported = reported && batch_task_set_is_reported(server->watched[i]);
    }
    if (!server->leaving || running)
        return false;
    if (!server->leave_at_ms)
        server->leave_at_ms = clock_steady_ms() + LINGER_MS;
    return reported || clock_steady_ms() >= server->leave_at_ms;
}

/* Returns whether the daemon's socket is readable. */
static bool await_news(const struct task_server *server)
{
    size_t count = 2 + server->watched_count * BATCH_STREAM_COUNT;
    AUTO_FREE struct pollfd *entries = xcalloc(count, sizeof *entries);
    entries[0] = (struct pollfd){server->daemon, .events = POLLIN};
    entries[1] = (struct pollfd){server->signals, .events = POLLIN};
    for (size_t i = 0; i < server->watched_count; i++)
        batch_task_set_watch(server->watched[i], entries + 2 + i * BATCH_STREAM_COUNT);
    int timeout_ms = server->daemon < 0 || server->leaving ? RECONNECT_MS : -1;
    return poll(entries, count, timeout_ms) > 0 && entries[0].revents;
}

int batch_task_server_serve(const struct batch_job *job, struct error *err)
{
    AUTO(task_server_clear) struct task_server server = {.job = job, .signals = -1, .daemon = -1};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    server.signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (server.signals < 0)
        return error_errno(err, errno, "cannot wait for signals");
    if (instance_find(&server.instance, INSTANCE_AS_CONFIGURED, err) < 0)
        return -1;
    while (!may_leave(&server)) {
        connect_if_due(&server);
        bool asked = await_news(&server);
        read_signals(&server);
        follow_task_sets(&server);
        if (asked)
            answer(&server);
    }
    return 0;
}

pid_t batch_task_server_start(const struct batch_job *job, struct error *err)
{
    pid_t server = fork();
    if (server != 0)
        return server < 0 ? error_errno(err, errno, "cannot start a process") : server;
    setsid();
    if (batch_task_server_serve(job, err) < 0)
        log_notice("no task can be started here from another host: %s", err->text);
    _exit(0);
}
