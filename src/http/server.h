/* server.h - the HTTP server of the metrics, the Kubernetes programs and the web page.
 *
 * The program must ignore SIGPIPE. */
#pragma once
#include <event2/event.h>
#include <event2/http.h>

#include "base/error.h"
#include "base/json.h"

struct http_server;

/* Answers exactly once, now or later. `body` is NULL unless the route `posts`. */
typedef void http_handler(struct evhttp_request *request, json_t *body, void *context);

/* A table ends with a NULL path. */
struct http_route {
    const char *path;
    bool posts; /* it takes a JSON object by POST; otherwise it is a GET */
    http_handler *handle;
};

/* Makes each connection's stream, where that is not plain TCP. http/tls.h has the one there is. */
struct http_transport {
    struct bufferevent *(*accept)(struct http_transport *transport, struct event_base *base);
};

/* A zero takes the default. */
struct http_limits {
    size_t header_bytes; /* 64 KiB */
    size_t body_bytes;   /* 8 MiB if some route posts, and otherwise none */
    /* By default any number. One more displaces the connection that has been stalled longest. */
    size_t connections;
    /* A client has so long to send a whole request, or to take what it has been sent. Without a
     * limit on connections, any progress starts the time again. The default is 120 s. */
    int64_t timeout_ms;
};

struct http_plan {
    const char *title; /* names the server in errors, and as its port is logged; NULL for neither */
    const char *address;              /* [HOST]:PORT; port 0 is any that is free */
    struct http_transport *transport; /* or NULL */
    const struct http_route *routes;  /* or NULL */
    http_handler *otherwise;          /* gets every other path, by any method; NULL answers 404 */
    void *context;
    struct http_limits limits;
};

/* Borrows everything that `plan` points to, except the address. */
struct http_server *http_server_new(struct event_base *base, const struct http_plan *plan,
                                    struct error *err);

/* Every request must have had its reply. */
void http_server_free(struct http_server *server);

int http_server_port(const struct http_server *server);

/* Total time spent on this route: reading bodies, handling them, and queueing immediate replies. */
double http_server_busy_s(const struct http_server *server, const struct http_route *route);

/* HOST:PORT, with an IPv6 address in brackets, as in a plan or a URL. The caller frees it. */
char *http_authority(const char *host, int port);
