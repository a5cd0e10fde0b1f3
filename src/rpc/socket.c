/* The server's Unix socket, and the connections of local clients. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "rpc/connection.h"

#define USER_MAX_CONNECTIONS 4096
#define STALL_MS 30000
#define ACCEPT_BATCH 32
#define CROWDING_LOG_MS 60000

/* Says why at once, ahead of anything that waits for the store, and hangs up. */
static void refuse(struct connection *c, const struct error *err)
{
    if (err->kind != ERROR_CLOSED && !c->out.bytes.length) {
        AUTO_MESSAGE struct message failure = {.body = error_to_json(err)};
        IGNORE(message_send(c->fd, &failure, NULL));
    }
    connection_close(c, RPC_HUNG_UP);
}

static int descriptor_limit(void)
{
    return (int)MIN(sysconf(_SC_OPEN_MAX), INT_MAX);
}

static void ask_to_retry(struct rpc_server *server, int fd)
{
    struct error err;
    error_set(&err, ERROR_BUSY, "gpulotd has too many clients for its limit of %d open files",
              descriptor_limit());
    int64_t now_ms = clock_steady_ms();
    if (!server->crowding_logged_ms || now_ms - server->crowding_logged_ms > CROWDING_LOG_MS) {
        log_notice("%s; some must come again later", err.text);
        server->crowding_logged_ms = now_ms;
    }
    AUTO_MESSAGE struct message failure = {.body = error_to_json(&err)};
    json_object_set_new(failure.body, "retry", json_true());
    IGNORE(message_send(fd, &failure, NULL));
}

bool socket_may_linger(const struct connection *c)
{
    return c->fd < descriptor_limit() / 2;
}

void socket_turn_away(struct connection *c)
{
    ask_to_retry(c->server, c->fd);
    connection_close(c, RPC_ABANDONED);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct connection *c = context;
    struct error err;
    AUTO_MESSAGE struct message request = {0};
    int received = frame_receive(&c->in, fd, &request, &err);
    connection_hold_bytes(c,
                          MAX(c->bytes, received > 0 ? request.frame_bytes : c->in.bytes.length));
    if (received >= 0 && c->quota->bytes > USER_MAX_BYTES)
        received = error_set(&err, ERROR_BUSY, "your unanswered requests take more than %u MiB",
                             USER_MAX_BYTES >> 20);
    if (received < 0 || (received > 0 && connection_take_request(c, &request, &err) < 0))
        refuse(c, &err);
    else if (received == 0 && !c->stalls_at_ms)
        c->stalls_at_ms = clock_steady_ms() + STALL_MS;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    connection_want_flush(context);
}

static int check_user(const struct connection *c, struct error *err)
{
    if (!c->server->instance->system)
        return c->rpc.caller.uid == geteuid()
                   ? 0
                   : error_set(err, ERROR_DENIED, "this gpulotd is another user's");
    size_t most = (size_t)MIN(USER_MAX_CONNECTIONS, sysconf(_SC_OPEN_MAX) / 4);
    if (c->quota->connections > most)
        return error_set(err, ERROR_BUSY, "you have more than %zu connections to gpulotd", most);
    return 0;
}

static void take_connection(struct rpc_server *server, int fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    struct connection *c = connection_new(server, fd, peer.uid);
    c->rpc.caller.process.pid = peer.pid;
    c->gid = peer.gid;
    c->readable = event_new(server->events, fd, EV_READ | EV_PERSIST, on_readable, c);
    c->writable = event_new(server->events, fd, EV_WRITE, on_writable, c);
    server->accepted_ms = clock_steady_ms();
    struct error err;
    if (check_user(c, &err) < 0) {
        refuse(c, &err);
        return;
    }
    event_add(c->readable, NULL);
    on_readable(fd, EV_READ, c);
}

static void keep_spare(struct rpc_server *server)
{
    if (server->spare_fd < 0)
        server->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void on_listening(evutil_socket_t listener, short what, void *context)
{
    (void)what;
    struct rpc_server *server = context;
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        bool exhausted = fd < 0 && (errno == EMFILE || errno == ENFILE);
        if (exhausted && server->spare_fd < 0)
            event_del(server->listening); /* until the next tick */
        if (exhausted) {
            fd_close(&server->spare_fd);
            fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        }
        if (fd >= 0 && !exhausted && fd < descriptor_limit() - descriptor_limit() / 8) {
            take_connection(server, fd);
            continue;
        }
        if (fd >= 0) {
            ask_to_retry(server, fd);
            close(fd);
        }
        keep_spare(server);
        if (fd < 0)
            return;
    }
}

void rpc_server_flush(struct rpc_server *server)
{
    for (struct connection *c; (c = TAILQ_FIRST(&server->flushing));) {
        TAILQ_REMOVE(&server->flushing, c, flushing_link);
        c->unflushed = false;
        int sent = frame_send(&c->out, c->fd, NULL);
        if (!c->asking)
            connection_hold_bytes(c, c->out.bytes.length);
        if (sent < 0 || (sent == 0 && c->quota->bytes > USER_MAX_BYTES))
            connection_close(c, RPC_HUNG_UP);
        else if (sent == 0)
            event_add(c->writable, NULL);
    }
}

int rpc_server_listen(struct rpc_server *server, struct event_base *events,
                      const struct instance *instance, struct error *err)
{
    server->events = events;
    server->instance = instance;
    if (instance_make_socket_folder(instance, err) < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    STRING_COPY(address.sun_path, instance->socket_path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat status;
    unlink(instance->socket_path); /* we hold the state's lock, so it is a dead daemon's */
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
    keep_spare(server);
    server->listening = event_new(events, server->fd, EV_READ | EV_PERSIST, on_listening, server);
    return event_add(server->listening, NULL);
}

void socket_tick(struct rpc_server *server)
{
    if (server->listening &&
        (access(server->instance->socket_path, F_OK) == 0 ||
         rpc_server_listen(server, server->events, server->instance, NULL) < 0))
        event_add(server->listening, NULL);
}

void socket_close(struct rpc_server *server)
{
    if (!server->listening)
        return;
    struct stat status;
    if (stat(server->instance->socket_path, &status) == 0 && status.st_ino == server->socket_inode)
        unlink(server->instance->socket_path);
    event_free(server->listening);
    fd_close(&server->fd);
    fd_close(&server->spare_fd);
}
