#include "metrics/exporter.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/prometheus.h"
#include "metrics/page.h"

#define CONNECTIONS_MOST 32
#define CONNECTION_LIFE_MS 30000
#define HEADERS_MAX_BYTES 8192

/* libevent 2.1 can limit neither the number of connections nor their age, so we keep a reference to
 * each of the newest, and hang up on one when it loses its place. */
struct client {
    struct bufferevent *stream;
    int64_t came_ms;
};

struct exporter {
    const struct agent *agent;
    const struct hook *hook;
    struct evhttp *http; /* NULL unless it listens */
    char *wanted;        /* the address and port of the settings, or NULL */
    char *url, *problem;
    struct client clients[CONNECTIONS_MOST];
    size_t accepted;
    struct text page; /* until the next tick, so that a flood of scrapes costs little */
};

static void hang_up(struct client *client)
{
    if (!client->stream)
        return;
    shutdown(bufferevent_getfd(client->stream), SHUT_RDWR);
    bufferevent_decref(TAKE(client->stream));
}

static struct bufferevent *on_connection(struct event_base *events, void *context)
{
    struct exporter *exporter = context;
    struct client *client = &exporter->clients[exporter->accepted++ % CONNECTIONS_MOST];
    hang_up(client);
    *client = (struct client){bufferevent_socket_new(events, -1, BEV_OPT_CLOSE_ON_FREE),
                              clock_steady_ms()};
    if (!client->stream)
        abort();
    bufferevent_setwatermark(client->stream, EV_READ, 0, 2 * HEADERS_MAX_BYTES);
    bufferevent_incref(client->stream);
    return client->stream;
}

static void on_scrape(struct evhttp_request *request, void *context)
{
    struct exporter *exporter = context;
    if (!exporter->page.length)
        metrics_write(exporter->agent, exporter->hook, &exporter->page);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", METRICS_CONTENT_TYPE);
    evhttp_add_header(headers, "Connection", "close");
    evbuffer_add(evhttp_request_get_output_buffer(request), exporter->page.data,
                 exporter->page.length);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_other_path(struct evhttp_request *request, void *context)
{
    (void)context;
    evhttp_send_error(request, HTTP_NOTFOUND, "Not Found: the metrics are at /metrics");
}

static void addresses_cleanup(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

/* Replaces `port` with the one that it got. */
static int listen_at(const char *host, char port[NI_MAXSERV], struct error *err)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_STREAM};
    AUTO(addresses_cleanup) struct addrinfo *address = NULL;
    int status = getaddrinfo(host, port, &hints, &address);
    if (status != 0)
        return error_set(err, ERROR_INVALID, "%s: %s", host, gai_strerror(status));
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, CONNECTIONS_MOST) < 0 ||
        getsockname(fd, address->ai_addr, &address->ai_addrlen) < 0)
        return error_errno(err, errno, "cannot listen on %s port %s", host, port);
    getnameinfo(address->ai_addr, address->ai_addrlen, NULL, 0, port, NI_MAXSERV, NI_NUMERICSERV);
    return fd_take(&fd);
}

static int start(struct exporter *exporter, const struct monitoring_config *config,
                 struct error *err)
{
    char port[NI_MAXSERV];
    snprintf(port, sizeof port, "%d", (int)config->metrics_port);
    int fd = listen_at(config->metrics_address, port, err);
    if (fd < 0)
        return -1;
    struct evhttp *http = exporter->http = evhttp_new(exporter->agent->setup.events);
    if (!http || evhttp_accept_socket(http, fd) < 0)
        abort(); /* they fail only for want of memory */
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(http, HEADERS_MAX_BYTES);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_bevcb(http, on_connection, exporter);
    evhttp_set_cb(http, "/metrics", on_scrape, exporter);
    evhttp_set_gencb(http, on_other_path, NULL);
    bool bracketed = strchr(config->metrics_address, ':') != NULL;
    exporter->url = xasprintf("http://%s%s%s:%s/metrics", bracketed ? "[" : "",
                              config->metrics_address, bracketed ? "]" : "", port);
    return 0;
}

static void stop(struct exporter *exporter)
{
    if (exporter->http)
        evhttp_free(TAKE(exporter->http));
    for (size_t i = 0; i < CONNECTIONS_MOST; i++)
        hang_up(&exporter->clients[i]);
    free(TAKE(exporter->wanted));
    free(TAKE(exporter->url));
    free(TAKE(exporter->problem));
}

static void follow_settings(struct exporter *exporter)
{
    const struct monitoring_config *config = &exporter->agent->node->config->monitoring;
    AUTO_FREE char *wanted =
        config->metrics_port == UNKNOWN
            ? NULL
            : xasprintf("%s %d", config->metrics_address, (int)config->metrics_port);
    if (exporter->wanted && (!wanted || !string_equal(wanted, exporter->wanted)))
        stop(exporter);
    if (!wanted || exporter->http)
        return;
    free(exporter->wanted);
    exporter->wanted = TAKE(wanted);
    struct error err;
    if (start(exporter, config, &err) == 0) {
        free(TAKE(exporter->problem));
        log_notice("serving %s", exporter->url);
    } else if (!exporter->problem) {
        exporter->problem = xstrdup(err.text);
        log_notice("no metrics are served: %s", err.text);
    }
}

struct exporter *exporter_new(const struct agent *agent, const struct hook *hook)
{
    struct exporter *exporter = xcalloc(1, sizeof *exporter);
    exporter->agent = agent;
    exporter->hook = hook;
    follow_settings(exporter);
    return exporter;
}

void exporter_free(struct exporter *exporter)
{
    if (!exporter)
        return;
    stop(exporter);
    text_clear(&exporter->page);
    free(exporter);
}

void exporter_tick(struct exporter *exporter)
{
    follow_settings(exporter);
    text_clear(&exporter->page);
    int64_t now_ms = clock_steady_ms();
    for (size_t i = 0; i < CONNECTIONS_MOST; i++) {
        if (now_ms - exporter->clients[i].came_ms > CONNECTION_LIFE_MS)
            hang_up(&exporter->clients[i]);
    }
}

const char *exporter_url(const struct exporter *exporter)
{
    return exporter->url;
}

const char *exporter_problem(const struct exporter *exporter)
{
    return exporter->problem;
}
