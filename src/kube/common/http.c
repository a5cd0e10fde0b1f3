#include "kube/common/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/prometheus.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_HEADER_BYTES (64 << 10)
/* Longer than Go's clients keep an idle connection, so that the client closes first. */
#define IDLE_TIMEOUT_S 120

struct kube_http {
    struct kube_http_plan plan;
    struct evhttp *server;
    SSL_CTX *tls;
    struct timespec certificate_changed;
    double *busy_s; /* of each route */
};

static int load_certificate(struct kube_http *http, struct error *err)
{
    const struct kube_http_plan *plan = &http->plan;
    struct stat file;
    if (stat(plan->certificate, &file) < 0)
        return error_errno(err, errno, "%s", plan->certificate);
    if (http->tls && file.st_ctim.tv_sec == http->certificate_changed.tv_sec &&
        file.st_ctim.tv_nsec == http->certificate_changed.tv_nsec)
        return 0;
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
        !SSL_CTX_use_certificate_chain_file(tls, plan->certificate) ||
        !SSL_CTX_use_PrivateKey_file(tls, plan->key, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(tls)) {
        char cause[256];
        ERR_error_string_n(ERR_get_error(), cause, sizeof cause);
        ERR_clear_error();
        SSL_CTX_free(tls);
        return error_set(err, ERROR_INVALID, "cannot use %s with %s: %s", plan->certificate,
                         plan->key, cause);
    }
    SSL_CTX_free(http->tls);
    http->tls = tls;
    http->certificate_changed = file.st_ctim;
    return 0;
}

static struct bufferevent *accept_tls(struct event_base *base, void *context)
{
    struct kube_http *http = context;
    struct error err = {0};
    if (load_certificate(http, &err) < 0)
        log_notice("keeping the old certificate: %s", err.text);
    return bufferevent_openssl_socket_new(base, -1, SSL_new(http->tls), BUFFEREVENT_SSL_ACCEPTING,
                                          BEV_OPT_CLOSE_ON_FREE);
}

static double precise_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void serve_route(struct evhttp_request *request, const struct kube_route *route,
                        void *context)
{
    struct evbuffer *in = evhttp_request_get_input_buffer(request);
    const char *text = (const char *)evbuffer_pullup(in, -1);
    size_t length = evbuffer_get_length(in);
    struct error err;
    if (json_check_size(text, length, &err) < 0) {
        kube_http_reply_text(request, HTTP_ENTITYTOOLARGE, err.text);
        return;
    }
    AUTO_JSON json_t *body = route->posts ? json_loadb(text, length, JSON_ALLOW_NUL, NULL) : NULL;
    if (route->posts && !json_is_object(body))
        kube_http_reply_text(request, HTTP_BADREQUEST, "the body is not a JSON object\n");
    else
        route->handle(request, body, context);
}

static void on_request(struct evhttp_request *request, void *context)
{
    const struct kube_http *http = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const struct kube_route *route = http->plan.routes;
    while (route->path && !(path && string_equal(route->path, path)))
        route++;
    if (!route->path) {
        kube_http_reply_text(request, HTTP_NOTFOUND, "no such route\n");
        return;
    }
    if (route->posts != (evhttp_request_get_command(request) == EVHTTP_REQ_POST)) {
        kube_http_reply_text(request, HTTP_BADMETHOD, route->posts ? "use POST\n" : "use GET\n");
        return;
    }
    double began_s = precise_s();
    serve_route(request, route, http->plan.context);
    http->busy_s[route - http->plan.routes] += precise_s() - began_s;
}

double kube_http_busy_s(const struct kube_http *http, const struct kube_route *route)
{
    return http->busy_s[route - http->plan.routes];
}

static int listen_at(struct kube_http *http, const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!colon || integer_parse(colon + 1, 0, UINT16_MAX, &port, NULL) < 0)
        return error_set(err, ERROR_INVALID, "'%.80s' is not [HOST]:PORT", address);
    size_t bracket = *address == '[' && colon[-1] == ']';
    AUTO_FREE char *host = xstrndup(address + bracket, (size_t)(colon - address) - 2 * bracket);
    struct evhttp_bound_socket *bound =
        evhttp_bind_socket_with_handle(http->server, *host ? host : "0.0.0.0", (uint16_t)port);
    if (!bound)
        return error_errno(err, errno, "cannot listen on %.80s", address);

    /* Connections inherit this. A long reply goes in pieces, which must not wait for each other. */
    int fd = evhttp_bound_socket_get_fd(bound);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_storage name;
    socklen_t size = sizeof name;
    char service[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&name, &size) == 0 &&
        !getnameinfo((struct sockaddr *)&name, size, NULL, 0, service, sizeof service,
                     NI_NUMERICSERV))
        log_notice("serving %s on port %s", http->plan.title, service);
    return 0;
}

struct kube_http *kube_http_new(struct event_base *base, const struct kube_http_plan *plan,
                                struct error *err)
{
    struct kube_http *http = xcalloc(1, sizeof *http);
    *http = (struct kube_http){.plan = *plan, .server = evhttp_new(base)};
    size_t route_count = 0;
    while (plan->routes[route_count].path)
        route_count++;
    http->busy_s = xcalloc(route_count, sizeof *http->busy_s);
    evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_POST);
    evhttp_set_max_headers_size(http->server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(http->server, plan->routes->posts ? KUBE_HTTP_MAX_BODY_BYTES : 0);
    evhttp_set_timeout(http->server, IDLE_TIMEOUT_S);
    evhttp_set_gencb(http->server, on_request, http);
    if (plan->certificate)
        evhttp_set_bevcb(http->server, accept_tls, http);
    if ((!plan->certificate || load_certificate(http, err) == 0) &&
        listen_at(http, plan->address, err) == 0)
        return http;
    error_wrap(err, "%s", plan->title);
    kube_http_free(http);
    return NULL;
}

void kube_http_free(struct kube_http *http)
{
    if (!http)
        return;
    evhttp_free(http->server);
    SSL_CTX_free(http->tls);
    free(http->busy_s);
    free(http);
}

static void send_reply(struct evhttp_request *request, int status, const char *type,
                       const char *text)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, status, NULL, NULL);
}

void kube_http_reply(struct evhttp_request *request, json_t *body)
{
    AUTO_FREE char *text = json_compact(body);
    json_decref(body);
    send_reply(request, HTTP_OK, "application/json", text);
}

void kube_http_reply_text(struct evhttp_request *request, int status, const char *text)
{
    send_reply(request, status, METRICS_CONTENT_TYPE, text);
}

void kube_http_reply_readiness(struct evhttp_request *request, const char *obstacle)
{
    kube_http_reply_text(request, obstacle ? HTTP_SERVUNAVAIL : HTTP_OK,
                         obstacle ? obstacle : "ok");
}

void kube_http_serve_health(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body, (void)context;
    kube_http_reply_readiness(request, NULL);
}
