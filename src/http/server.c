#include "http/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <time.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "http/connections.h"
#include "http/reply.h"

#define DEFAULT_HEADER_BYTES (64 << 10)
#define DEFAULT_BODY_BYTES (8 << 20)
/* Longer than Go's clients keep an idle connection, so that the client closes first. */
#define DEFAULT_TIMEOUT_MS 120000
#define LISTEN_BACKLOG 128
#define EVERY_METHOD UINT16_MAX

struct http_server {
    struct http_plan plan;
    struct evhttp *evhttp;
    struct http_connections *connections; /* NULL unless their number is limited */
    double *busy_s;                       /* of each route */
    int port;
};

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
    struct http_server *server = context;
    struct http_transport *transport = server->plan.transport;
    struct bufferevent *stream = transport
                                     ? transport->accept(transport, base)
                                     : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!stream)
        abort(); /* it fails only for want of memory */
    if (server->connections) {
        const struct http_limits *limits = &server->plan.limits;
        bufferevent_setwatermark(stream, EV_READ, 0, 2 * limits->header_bytes + limits->body_bytes);
        http_connections_add(server->connections, stream);
    }
    return stream;
}

static double precise_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void serve_route(struct evhttp_request *request, const struct http_route *route,
                        void *context)
{
    struct evbuffer *in = evhttp_request_get_input_buffer(request);
    const char *text = (const char *)evbuffer_pullup(in, -1);
    size_t length = evbuffer_get_length(in);
    struct error err;
    if (json_check_size(text, length, &err) < 0) {
        http_reply_text(request, HTTP_ENTITYTOOLARGE, err.text);
        return;
    }
    AUTO_JSON json_t *body = route->posts ? json_loadb(text, length, JSON_ALLOW_NUL, NULL) : NULL;
    if (route->posts && !json_is_object(body))
        http_reply_text(request, HTTP_BADREQUEST, "the body is not a JSON object\n");
    else
        route->handle(request, body, context);
}

static const struct http_route *find_route(const struct http_route *route, const char *path)
{
    while (route && route->path && !string_equal(route->path, path))
        route++;
    return route && route->path ? route : NULL;
}

static void on_request(struct evhttp_request *request, void *context)
{
    const struct http_server *server = context;
    const struct http_plan *plan = &server->plan;
    if (server->connections)
        http_connections_note_request(server->connections, request);
    const struct http_route *route = find_route(plan->routes, http_request_path(request));
    if (!route && plan->otherwise) {
        plan->otherwise(request, NULL, plan->context);
    } else if (!route) {
        http_reply_text(request, HTTP_NOTFOUND, "no such route\n");
    } else if (evhttp_request_get_command(request) !=
               (route->posts ? EVHTTP_REQ_POST : EVHTTP_REQ_GET)) {
        http_reply_header(request, "Allow", route->posts ? "POST" : "GET");
        http_reply_text(request, HTTP_BADMETHOD, route->posts ? "use POST\n" : "use GET\n");
    } else {
        double began_s = precise_s();
        serve_route(request, route, plan->context);
        server->busy_s[route - plan->routes] += precise_s() - began_s;
    }
}

static void addresses_cleanup(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

static struct addrinfo *resolve(const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!colon || integer_parse(colon + 1, 0, UINT16_MAX, &port, NULL) < 0) {
        error_set(err, ERROR_INVALID, "'%.80s' is not [HOST]:PORT", address);
        return NULL;
    }
    size_t bracket = *address == '[' && colon[-1] == ']';
    AUTO_FREE char *host = xstrndup(address + bracket, (size_t)(colon - address) - 2 * bracket);
    struct addrinfo *found = NULL, hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int status = getaddrinfo(*host ? host : "0.0.0.0", integer_label(port).text, &hints, &found);
    if (status != 0)
        error_set(err, ERROR_INVALID, "cannot listen on %.80s: %s", address, gai_strerror(status));
    return status == 0 ? found : NULL;
}

static int listen_at(struct http_server *server, const char *address, struct error *err)
{
    AUTO(addresses_cleanup) struct addrinfo *at = resolve(address, err);
    if (!at)
        return -1;
    AUTO_CLOSE int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) < 0 ||
        bind(fd, at->ai_addr, at->ai_addrlen) < 0 || listen(fd, LISTEN_BACKLOG) < 0 ||
        getsockname(fd, at->ai_addr, &at->ai_addrlen) < 0)
        return error_errno(err, errno, "cannot listen on %.80s", address);

    /* Connections inherit these. A long reply goes in pieces, which must not wait for each other.
     */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    char service[NI_MAXSERV] = "0";
    getnameinfo(at->ai_addr, at->ai_addrlen, NULL, 0, service, sizeof service, NI_NUMERICSERV);
    server->port = (int)strtol(service, NULL, 10);
    if (evhttp_accept_socket(server->evhttp, fd_take(&fd)) < 0)
        abort();
    return 0;
}

static void apply_limits(struct http_server *server, struct event_base *base, bool takes_bodies)
{
    struct http_limits *limits = &server->plan.limits;
    if (!limits->header_bytes)
        limits->header_bytes = DEFAULT_HEADER_BYTES;
    if (!limits->body_bytes && takes_bodies)
        limits->body_bytes = DEFAULT_BODY_BYTES;
    if (!limits->timeout_ms)
        limits->timeout_ms = DEFAULT_TIMEOUT_MS;
    evhttp_set_max_headers_size(server->evhttp, (ev_ssize_t)limits->header_bytes);
    evhttp_set_max_body_size(server->evhttp, (ev_ssize_t)limits->body_bytes);
    evhttp_set_timeout_tv(server->evhttp, &(struct timeval){limits->timeout_ms / 1000,
                                                            limits->timeout_ms % 1000 * 1000});
    if (limits->connections)
        server->connections = http_connections_new(base, limits->connections, limits->timeout_ms);
}

struct http_server *http_server_new(struct event_base *base, const struct http_plan *plan,
                                    struct error *err)
{
    struct http_server *server = xcalloc(1, sizeof *server);
    *server = (struct http_server){.plan = *plan, .evhttp = evhttp_new(base)};
    if (!server->evhttp)
        abort();
    size_t route_count = 0;
    bool takes_bodies = false;
    for (; plan->routes && plan->routes[route_count].path; route_count++)
        takes_bodies = takes_bodies || plan->routes[route_count].posts;
    server->busy_s = xcalloc(route_count, sizeof *server->busy_s);
    apply_limits(server, base, takes_bodies);
    evhttp_set_allowed_methods(server->evhttp, EVERY_METHOD);
    evhttp_set_bevcb(server->evhttp, on_connection, server);
    evhttp_set_gencb(server->evhttp, on_request, server);
    if (listen_at(server, plan->address, err) < 0) {
        if (plan->title)
            error_wrap(err, "%s", plan->title);
        http_server_free(server);
        return NULL;
    }
    if (plan->title)
        log_notice("serving %s on port %d", plan->title, server->port);
    return server;
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    evhttp_free(server->evhttp);
    http_connections_free(server->connections);
    free(server->busy_s);
    free(server);
}

int http_server_port(const struct http_server *server)
{
    return server->port;
}

double http_server_busy_s(const struct http_server *server, const struct http_route *route)
{
    return server->busy_s[route - server->plan.routes];
}

char *http_authority(const char *host, int port)
{
    return strchr(host, ':') ? xasprintf("[%s]:%d", host, port) : xasprintf("%s:%d", host, port);
}
