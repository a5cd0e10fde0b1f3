#include "daemon/server.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "api/client.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/desk/control.h"
#include "daemon/desk/jobs.h"
#include "daemon/letter.h"
#include "daemon/member/questions.h"
#include "daemon/member/relay.h"
#include "daemon/operations.h"

/* What one user may take of a daemon that all share. */
#define USER_MAX_CONNECTIONS 4096
#define USER_MAX_BYTES (4 * MESSAGE_MAX_BYTES)
#define USER_STEP_REQUESTS 16
#define USER_STEP_MS 10
#define STALL_MS 30000
#define ACCEPT_BATCH 32

struct guest {
    size_t connections, bytes;
    int64_t step, step_requests, step_ms; /* what it has had in the step with this number */
};

TAILQ_HEAD(connections, connection);

struct connection {
    struct call call; /* first, so that a call is its connection */
    struct server *server;
    struct guest *guest;
    struct event *readable, *writable;
    struct frame in, out;
    size_t bytes;                      /* of requests that we hold for it */
    int64_t stalls_at_ms;              /* while it owes us a request, else 0 */
    const struct operation *operation; /* while a request is unanswered */
    int64_t after_reading, after_changes;
    bool unflushed;
    TAILQ_ENTRY(connection) all, asking, flushing;
};

struct server {
    struct daemon *daemon;
    int fd;
    ino_t socket_inode;
    struct event *listening;
    struct connections all, asking, flushing;
    size_t count;
    struct map guests, far; /* by uid, and by ticket */
    int64_t step;
    bool has_work;
};

static void hold_bytes(struct connection *c, size_t bytes)
{
    c->guest->bytes += bytes - c->bytes;
    c->bytes = bytes;
}

static void end_request(struct connection *c)
{
    if (TAKE(c->operation))
        TAILQ_REMOVE(&c->server->asking, c, asking);
    message_clear(&c->call.request);
    message_clear(&c->call.reply);
    c->call.cursor = 0;
    c->call.began_ms = 0;
    hold_bytes(c, 0);
}

static void connection_free(struct connection *c)
{
    struct server *server = c->server;
    end_request(c);
    if (c->unflushed)
        TAILQ_REMOVE(&server->flushing, c, flushing);
    TAILQ_REMOVE(&server->all, c, all);
    server->count--;
    c->guest->connections--;
    relay_drop(&c->call);
    questions_drop(&c->call);
    if (c->call.envelope) {
        map_remove(&server->far, json_get_string(c->call.envelope, "ticket", ""));
        json_decref(c->call.envelope);
    } else {
        event_free(c->readable);
        event_free(c->writable);
        close(c->call.fd);
    }
    frame_clear(&c->in);
    frame_clear(&c->out);
    free(c);
}

static bool is_far_and_done(const struct connection *c)
{
    return c->call.envelope && !c->operation && !c->call.foreground;
}

static void drop(struct connection *c)
{
    if (c->call.foreground)
        control_client_gone(c->call.daemon, c->call.foreground);
    connection_free(c);
}

static void want_flush(struct connection *c)
{
    if (!c->unflushed)
        TAILQ_INSERT_TAIL(&c->server->flushing, c, flushing);
    c->unflushed = true;
}

void call_push(struct call *call, struct message *message)
{
    struct connection *c = (struct connection *)call;
    if (call->envelope) {
        json_t *letter =
            json_pack("{ss sO sO}", "kind", "reply", "ticket",
                      json_object_get(call->envelope, "ticket"), "body", message->body);
        call->daemon->ground->post(call->daemon, json_get_string(call->envelope, "from", ""),
                                   letter, &message->attachment);
        return;
    }
    struct error err;
    if (frame_pack(&c->out, message, &err) < 0) {
        AUTO_MESSAGE struct message failure = {.body = error_to_json(&err)};
        IGNORE(frame_pack(&c->out, &failure, NULL));
    }
    want_flush(c);
}

bool call_is_backed_up(const struct call *call)
{
    return ((const struct connection *)call)->out.sent > 0;
}

void call_notice(struct call *call, const char *format, ...)
{
    AUTO_TEXT struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_addv(&line, format, arguments);
    va_end(arguments);
    if (!json_object_get(call->reply.body, "notices"))
        json_object_set_new(call->reply.body, "notices", json_array());
    json_array_append_new(json_object_get(call->reply.body, "notices"),
                          json_from_bytes(text_get(&line)));
}

/* Says why at once, ahead of anything that waits for the store, and hangs up. */
static void refuse(struct connection *c, const struct error *err)
{
    if (err->kind != ERROR_CLOSED && !c->out.bytes.length) {
        AUTO_MESSAGE struct message failure = {.body = error_to_json(err)};
        IGNORE(message_send(c->call.fd, &failure, NULL));
    }
    drop(c);
}

static int take_request(struct connection *c, struct message *request, struct error *err)
{
    if (c->operation || c->out.bytes.length)
        return error_set(err, ERROR_INVALID, "a request came before the last was answered");
    c->operation = operation_find(&c->call, request->body, err);
    if (!c->operation)
        return -1;
    c->call.request = *request;
    *request = (struct message){0};
    c->call.reply.body = json_object();
    c->after_reading = operation_reading(c->operation, &c->call);
    c->after_changes = UNKNOWN;
    c->call.arrived_ms = clock_steady_ms();
    c->stalls_at_ms = 0;
    TAILQ_INSERT_TAIL(&c->server->asking, c, asking);
    return 0;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct connection *c = context;
    struct error err;
    AUTO_MESSAGE struct message request = {0};
    int received = frame_receive(&c->in, fd, &request, &err);
    hold_bytes(c, MAX(c->bytes, received > 0 ? request.frame_bytes : c->in.bytes.length));
    if (received >= 0 && c->guest->bytes > USER_MAX_BYTES)
        received = error_set(&err, ERROR_BUSY, "your unanswered requests take more than %u MiB",
                             USER_MAX_BYTES >> 20);
    if (received < 0 || (received > 0 && take_request(c, &request, &err) < 0))
        refuse(c, &err);
    else if (received == 0 && !c->stalls_at_ms)
        c->stalls_at_ms = clock_steady_ms() + STALL_MS;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    want_flush(context);
}

static struct guest *guest_get(struct server *server, uid_t uid)
{
    char key[16];
    snprintf(key, sizeof key, "%u", uid);
    if (!map_get(&server->guests, key))
        map_put(&server->guests, key, xcalloc(1, sizeof(struct guest)));
    return map_get(&server->guests, key);
}

static int check_guest(const struct connection *c, struct error *err)
{
    if (!c->call.daemon->instance.system)
        return c->call.peer.uid == geteuid()
                   ? 0
                   : error_set(err, ERROR_DENIED, "this gpulotd is another user's");
    size_t most = (size_t)MIN(USER_MAX_CONNECTIONS, sysconf(_SC_OPEN_MAX) / 4);
    if (c->guest->connections > most)
        return error_set(err, ERROR_BUSY, "you have more than %zu connections to gpulotd", most);
    return 0;
}

static struct connection *connection_new(struct server *server, int fd, struct ucred peer)
{
    struct connection *c = xcalloc(1, sizeof *c);
    c->call = (struct call){server->daemon, peer, .fd = fd};
    c->server = server;
    c->guest = guest_get(server, peer.uid);
    c->guest->connections++;
    TAILQ_INSERT_TAIL(&server->all, c, all);
    server->count++;
    return c;
}

struct call *server_far_call(const struct server *server, const char *ticket)
{
    return map_get(&server->far, ticket);
}

/* Its client is still there, for all that we know. */
static void forget(struct connection *c)
{
    struct submission *submission = c->call.foreground;
    if (submission) {
        submission->call = NULL;
        if (job_is_waiting(submission->jobs))
            job_requeue(c->call.daemon, submission->jobs);
    }
    connection_free(c);
}

void server_forget_host(struct server *server, const char *host)
{
    for (struct connection *c = TAILQ_FIRST(&server->all), *next; c; c = next) {
        next = TAILQ_NEXT(c, all);
        if (c->call.envelope && string_equal(json_get_string(c->call.envelope, "from", ""), host))
            forget(c);
    }
}

void server_take_letter(struct server *server, struct message *letter)
{
    const char *ticket = json_get_string(letter->body, "ticket", "");
    struct connection *c = map_get(&server->far, ticket);
    bool hangs_up = letter_is(letter->body, "hangup");
    if (c)
        (hangs_up ? drop : forget)(c);
    if (hangs_up || !*ticket)
        return;
    struct ucred peer = {.pid = (pid_t)json_get_integer(letter->body, "pid", 0),
                         .uid = (uid_t)json_get_integer(letter->body, "uid", UNKNOWN)};
    c = connection_new(server, -1, peer);
    c->call.envelope = json_incref(letter->body);
    map_put(&server->far, ticket, c);
    AUTO_MESSAGE struct message request = {json_incref(json_object_get(letter->body, "request")),
                                           .attachment = letter->attachment};
    letter->attachment = (struct text){0};
    struct error err;
    if (take_request(c, &request, &err) == 0)
        return;
    AUTO_MESSAGE struct message failure = {.body = error_to_json(&err)};
    call_push(&c->call, &failure);
    connection_free(c);
}

static void welcome(struct server *server, int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    struct connection *c = connection_new(server, fd, peer);
    c->readable = event_new(server->daemon->events, fd, EV_READ | EV_PERSIST, on_readable, c);
    c->writable = event_new(server->daemon->events, fd, EV_WRITE, on_writable, c);
    server->daemon->busy_at_ms = clock_steady_ms();
    struct error err;
    if (check_guest(c, &err) < 0) {
        refuse(c, &err);
        return;
    }
    event_add(c->readable, NULL);
    on_readable(fd, EV_READ, c);
}

static void on_listening(evutil_socket_t listener, short what, void *context)
{
    (void)what;
    struct server *server = context;
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE)
                event_del(server->listening); /* until the next tick */
            return;
        }
        welcome(server, fd);
    }
}

static void answer(struct connection *c)
{
    struct call *call = &c->call;
    struct error err;
    c->after_changes = call->daemon->changes;
    int result = operation_perform(c->operation, call, &err);
    if (result == CALL_AGAIN)
        return;
    if (result < 0)
        json_object_update_new(call->reply.body, error_to_json(&err));
    if (result != CALL_PUSHED)
        call_push(call, &call->reply);
    end_request(c);
}

void server_answer(struct server *server)
{
    const struct daemon *d = server->daemon;
    server->step++;
    server->has_work = false;
    for (struct connection *c = TAILQ_FIRST(&server->asking), *next; c; c = next) {
        next = TAILQ_NEXT(c, asking);
        if (d->readings_done < c->after_reading || d->changes == c->after_changes ||
            !call_is_identified(&c->call, c->operation))
            continue;
        /* Asking again whether jobs have ended costs next to nothing, and is not counted. */
        struct guest *guest = c->guest;
        bool is_new = c->after_changes == UNKNOWN;
        if (guest->step != server->step)
            *guest = (struct guest){guest->connections, guest->bytes, .step = server->step};
        if (is_new &&
            (guest->step_requests++ >= USER_STEP_REQUESTS || guest->step_ms >= USER_STEP_MS)) {
            server->has_work = true;
            continue;
        }
        int64_t began_ms = clock_steady_ms();
        answer(c);
        guest->step_ms += is_new ? clock_steady_ms() - began_ms : 0;
        if (is_far_and_done(c))
            connection_free(c);
    }
}

bool server_has_work(const struct server *server)
{
    return server->has_work;
}

void server_flush(struct server *server)
{
    for (struct connection *c; (c = TAILQ_FIRST(&server->flushing));) {
        TAILQ_REMOVE(&server->flushing, c, flushing);
        c->unflushed = false;
        int sent = frame_send(&c->out, c->call.fd, NULL);
        if (!c->operation)
            hold_bytes(c, c->out.bytes.length);
        if (sent < 0 || (sent == 0 && c->guest->bytes > USER_MAX_BYTES))
            drop(c);
        else if (sent == 0)
            event_add(c->writable, NULL);
    }
}

int server_listen(struct server *server, struct error *err)
{
    const struct instance *instance = &server->daemon->instance;
    if (instance_make_socket_folder(instance, err) < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    STRING_COPY(address.sun_path, instance->socket_path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat status;
    unlink(instance->socket_path); /* we hold the lock, so it is a dead daemon's */
    mode_t umask_before = umask(instance->system ? 0 : 077);
    int bound = fd < 0 ? -1 : bind(fd, (struct sockaddr *)&address, sizeof address);
    umask(umask_before);
    if (bound < 0 || listen(fd, SOMAXCONN) < 0 || stat(instance->socket_path, &status) < 0)
        return error_errno(err, errno, "cannot listen on %s", instance->socket_path);
    if (server->listening)
        event_free(server->listening);
    fd_close(&server->fd);
    server->fd = fd_take(&fd);
    server->socket_inode = status.st_ino;
    server->listening =
        event_new(server->daemon->events, server->fd, EV_READ | EV_PERSIST, on_listening, server);
    return event_add(server->listening, NULL);
}

static bool socket_is_ours(const struct server *server)
{
    struct stat status;
    return stat(server->daemon->instance.socket_path, &status) == 0 &&
           status.st_ino == server->socket_inode;
}

void server_tick(struct server *server)
{
    int64_t now_ms = clock_steady_ms();
    for (struct connection *c = TAILQ_FIRST(&server->all), *next; c; c = next) {
        next = TAILQ_NEXT(c, all);
        if (is_far_and_done(c) || (c->stalls_at_ms && now_ms > c->stalls_at_ms))
            drop(c);
    }
    if (server->listening && (access(server->daemon->instance.socket_path, F_OK) == 0 ||
                              server_listen(server, NULL) < 0))
        event_add(server->listening, NULL);
}

size_t server_connection_count(const struct server *server)
{
    return server->count;
}

bool server_is_running(const struct instance *instance)
{
    AUTO_CLOSE int fd = client_connect(instance, NULL);
    return fd >= 0;
}

struct server *server_new(struct daemon *d)
{
    struct server *server = xcalloc(1, sizeof *server);
    *server = (struct server){d, .fd = -1};
    TAILQ_INIT(&server->all);
    TAILQ_INIT(&server->asking);
    TAILQ_INIT(&server->flushing);
    return server;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    if (server->listening && socket_is_ours(server))
        unlink(server->daemon->instance.socket_path);
    if (server->listening)
        event_free(server->listening);
    fd_close(&server->fd);
    while (!TAILQ_EMPTY(&server->all))
        connection_free(TAILQ_FIRST(&server->all));
    map_clear(&server->guests, free);
    map_clear(&server->far, NULL);
    free(server);
}
