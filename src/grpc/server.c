#include "grpc/server.h"

#include <errno.h>
#include <event2/listener.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "grpc/call.h"

#define ACCEPT_RETRY_MS 100
#define LINGER_MS 250

struct grpc_server {
    struct service service;
    struct wire_role role;
    struct evconnlistener *listener;
    struct event *retry;
    LIST_HEAD(, connection) connections;
    size_t connection_count;
    char *socket_path;
    struct stat socket_file;
};

static void connection_free(struct connection *connection, const char *why)
{
    LIST_REMOVE(connection, siblings);
    connection->server->connection_count--;
    calls_close(connection, why);
    free(connection);
}

static void listen_if_room(struct grpc_server *server)
{
    if (server->connection_count < GRPC_MAX_CONNECTIONS)
        evconnlistener_enable(server->listener);
    else
        evconnlistener_disable(server->listener);
}

static void on_end(struct wire *wire, const char *why)
{
    struct connection *connection = (struct connection *)wire;
    struct grpc_server *server = connection->server;
    connection_free(connection, why);
    listen_if_room(server);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int address_length, void *context)
{
    (void)listener, (void)address, (void)address_length;
    struct grpc_server *server = context;
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->server = server;
    connection->service = &server->service;
    wire_open(&connection->wire, server->service.base, fd, &server->role);
    LIST_INSERT_HEAD(&server->connections, connection, siblings);
    server->connection_count++;
    listen_if_room(server);
}

/* Out of descriptors, the socket stays readable: pause, or the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    struct grpc_server *server = context;
    evconnlistener_disable(listener);
    wire_set_timer(server->retry, ACCEPT_RETRY_MS);
}

static void on_retry(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    listen_if_room(context);
}

static int listen_at(const char *path, struct stat *file, struct error *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int fd = wire_socket(path, &address, err);
    if (fd < 0)
        return -1;
    if (lstat(path, file) == 0 && S_ISSOCK(file->st_mode))
        unlink(path);
    /* Linux gives the file the socket's mode, so it is never open to others. */
    if (fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0 || lstat(path, file) < 0)
        return error_errno(err, errno, "cannot listen at %s", path);
    return fd_take(&fd);
}

struct grpc_server *grpc_server_new(struct event_base *base, const char *socket_path,
                                    const struct grpc_method *methods, void *context,
                                    struct error *err)
{
    struct stat file;
    int fd = listen_at(socket_path, &file, err);
    if (fd < 0)
        return NULL;
    struct grpc_server *server = xcalloc(1, sizeof *server);
    *server = (struct grpc_server){
        .service = {.base = base, .methods = methods, .context = context},
        .role = calls_role(),
        .listener = evconnlistener_new(base, on_accept, server,
                                       LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd),
        .retry = evtimer_new(base, on_retry, server),
        .socket_path = xstrdup(socket_path),
        .socket_file = file,
    };
    server->role.on_end = on_end;
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    return server;
}

void grpc_server_linger(struct grpc_server *server)
{
    if (!server)
        return;
    int64_t until_ms = clock_steady_ms() + LINGER_MS;
    struct connection *connection;
    LIST_FOREACH (connection, &server->connections, siblings)
        wire_finish(&connection->wire, (int)MAX(until_ms - clock_steady_ms(), 0));
}

void grpc_server_free(struct grpc_server *server)
{
    if (!server)
        return;
    struct stat file;
    if (lstat(server->socket_path, &file) == 0 && file.st_dev == server->socket_file.st_dev &&
        file.st_ino == server->socket_file.st_ino)
        unlink(server->socket_path);
    evconnlistener_free(server->listener);
    event_free(server->retry);
    while (!LIST_EMPTY(&server->connections)) {
        struct connection *connection = LIST_FIRST(&server->connections);
        wire_finish(&connection->wire, 0);
        connection_free(connection, "the server is stopping");
    }
    free(server->socket_path);
    free(server);
}

size_t grpc_server_update(struct grpc_server *server, const char *path,
                          const ProtobufCMessage *message)
{
    size_t count = 0;
    struct connection *connection;
    LIST_FOREACH (connection, &server->connections, siblings)
        count += calls_update(connection, path, message);
    return count;
}
