#include "http/connections.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"

#define SWEEP_MOST_MS 1000

struct connection {
    struct bufferevent *stream; /* we have a reference */
    bool has_request;           /* whose reply has yet to be sent whole */
    int64_t stalled_ms;         /* since when it has been the client's turn, by the steady clock */
};

struct http_connections {
    struct connection *items; /* the oldest first */
    size_t count, most;
    int64_t timeout_ms;
    struct event *timer; /* pending while there are any */
};

/* The server finds the socket dead, and frees its own side. */
static void hang_up(struct http_connections *connections, size_t place)
{
    struct connection *connection = &connections->items[place];
    shutdown(bufferevent_getfd(connection->stream), SHUT_RDWR);
    bufferevent_decref(connection->stream);
    for (connections->count--; place < connections->count; place++)
        connections->items[place] = connections->items[place + 1];
}

/* Freeing a stream takes its callbacks away. */
static bool is_freed_by_server(const struct connection *connection)
{
    bufferevent_event_cb on_event = NULL;
    bufferevent_getcb(connection->stream, NULL, NULL, &on_event, NULL);
    return !on_event;
}

static bool waits_for_server(const struct connection *connection)
{
    return connection->has_request &&
           !evbuffer_get_length(bufferevent_get_output(connection->stream));
}

static void sweep(struct http_connections *connections)
{
    int64_t now_ms = clock_steady_ms();
    for (size_t i = connections->count; i-- > 0;) {
        struct connection *connection = &connections->items[i];
        if (waits_for_server(connection))
            connection->stalled_ms = now_ms;
        if (is_freed_by_server(connection) ||
            now_ms - connection->stalled_ms > connections->timeout_ms)
            hang_up(connections, i);
    }
}

static void schedule_sweep(const struct http_connections *connections)
{
    int64_t delay_ms = MIN(connections->timeout_ms / 4, SWEEP_MOST_MS);
    if (connections->count && !evtimer_pending(connections->timer, NULL))
        evtimer_add(connections->timer,
                    (&(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000}));
}

static void on_timer(evutil_socket_t fd, short what, void *connections)
{
    (void)fd, (void)what;
    sweep(connections);
    schedule_sweep(connections);
}

struct http_connections *http_connections_new(struct event_base *base, size_t most,
                                              int64_t timeout_ms)
{
    struct http_connections *connections = xcalloc(1, sizeof *connections);
    *connections = (struct http_connections){xcalloc(most, sizeof *connections->items),
                                             .most = most, .timeout_ms = timeout_ms,
                                             .timer = evtimer_new(base, on_timer, connections)};
    return connections;
}

void http_connections_free(struct http_connections *connections)
{
    if (!connections)
        return;
    while (connections->count)
        hang_up(connections, connections->count - 1);
    event_free(connections->timer);
    free(connections->items);
    free(connections);
}

static bool is_displaced_before(const struct connection *a, const struct connection *b)
{
    if (waits_for_server(a) != waits_for_server(b))
        return waits_for_server(b);
    return a->stalled_ms < b->stalled_ms;
}

void http_connections_add(struct http_connections *connections, struct bufferevent *stream)
{
    sweep(connections);
    if (connections->count == connections->most) {
        size_t first = 0;
        for (size_t i = 1; i < connections->count; i++) {
            if (is_displaced_before(&connections->items[i], &connections->items[first]))
                first = i;
        }
        hang_up(connections, first);
    }
    bufferevent_incref(stream);
    connections->items[connections->count++] =
        (struct connection){stream, .stalled_ms = clock_steady_ms()};
    schedule_sweep(connections);
}

static void note_turn(struct http_connections *connections, struct evhttp_request *request,
                      bool has_request)
{
    const struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    for (size_t i = 0; i < connections->count; i++) {
        struct connection *connection = &connections->items[i];
        if (connection->stream == stream)
            *connection = (struct connection){connection->stream, has_request, clock_steady_ms()};
    }
}

static void on_reply_sent(struct evhttp_request *request, void *connections)
{
    note_turn(connections, request, false);
}

void http_connections_note_request(struct http_connections *connections,
                                   struct evhttp_request *request)
{
    note_turn(connections, request, true);
    evhttp_request_set_on_complete_cb(request, on_reply_sent, connections);
}
