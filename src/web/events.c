#include "web/events.h"

#include <inttypes.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/when.h"
#include "http/long_reply.h"
#include "web/event_page.h"
#include "web/reply.h"

#define TIMEOUT_MS 12000
#define CATCH_UP_CHILDREN 2
#define STREAMS_MOST 128
/* A stream hears something this often, which shows each end that the other is there. */
#define HEARTBEAT_MS 2000
/* After a page of events, so that a burst makes few pages; and after a failure. */
#define PAUSE_MS 150
#define RETRY_MS 500
/* A stream with more than this unsent is left to catch up later. */
#define UNSENT_MOST_BYTES (64 << 10)

struct stream {
    struct events *events;
    struct long_reply reply;
    struct event_query query; /* its `after` is the last event that was sent */
    struct worker *worker;    /* while it catches up, or NULL */
    bool is_behind;           /* it is to catch up as soon as its client has read all */
    bool knows_connected;     /* its last heartbeat said that the daemon answers */
    LIST_ENTRY(stream) link;
};

struct events {
    struct backend *backend;
    struct worker_pool *follow_pool, *catch_up_pool;
    LIST_HEAD(, stream) streams;
    size_t count;
    struct event_query query; /* its `after` is UNKNOWN while there is no stream */
    struct worker *worker;    /* or NULL */
    struct event *timer;      /* pending between two workers */
};

static struct evbuffer *buffer_of(struct stream *stream)
{
    if (!stream->reply.has_begun)
        long_reply_begin(&stream->reply, HTTP_OK, "text/event-stream");
    return evhttp_request_get_output_buffer(stream->reply.request);
}

static bool is_backed_up(const struct stream *stream)
{
    return long_reply_unsent_bytes(&stream->reply) > UNSENT_MOST_BYTES;
}

/* `failure` is why the daemon does not answer, or NULL. */
static void send_heartbeat(struct stream *stream, const struct error *failure)
{
    AUTO_JSON json_t *json = json_pack("{ss sb so}", "event", "daemon", "connected", !failure,
                                       "reason", json_from_bytes(failure ? failure->text : NULL));
    AUTO_FREE char *data = json_compact(json);
    struct evbuffer *buffer = buffer_of(stream);
    /* With this, a client that has yet to get an event can still resume. */
    if (stream->query.after != UNKNOWN)
        evbuffer_add_printf(buffer, "id: %" PRId64 "\n", stream->query.after);
    evbuffer_add_printf(buffer, "event: daemon\ndata: %s\n\n", data);
    long_reply_send(&stream->reply, buffer);
    stream->knows_connected = !failure;
}

/* Sends those of the page's events that are new to the stream. `content` has the page's text. */
static void send_page(struct stream *stream, const struct event_page *page, struct content *content)
{
    size_t skipped = event_page_skip(page, stream->query.after);
    if (skipped == page->length) {
        stream->query.after = page->after;
        send_heartbeat(stream, NULL);
        return;
    }
    if (!stream->knows_connected)
        send_heartbeat(stream, NULL);
    content_add_to(content, skipped, buffer_of(stream));
    long_reply_send(&stream->reply, buffer_of(stream));
    stream->query.after = page->after;
}

static void on_caught_up(const struct text *output, const struct error *failure, void *context)
{
    struct stream *stream = context;
    stream->worker = NULL;
    struct error err = failure ? *failure : (struct error){0};
    struct event_page page = failure ? (struct event_page){0} : event_page_read(output);
    AUTO_CONTENT struct content *content =
        failure ? NULL : content_new(page.text, page.length, &err);
    if (!content) {
        send_heartbeat(stream, &err); /* and the next page that is followed has it try again */
        return;
    }
    send_page(stream, &page, content);
    stream->is_behind = page.more || page.after < stream->events->query.after;
}

static void catch_up(struct stream *stream)
{
    stream->is_behind = is_backed_up(stream);
    if (!stream->is_behind && !stream->worker)
        stream->worker = worker_start(stream->events->catch_up_pool, event_page_fetch,
                                      &stream->query, on_caught_up, stream);
}

static void on_drained(struct long_reply *reply)
{
    struct stream *stream = CONTAINER_OF(reply, struct stream, reply);
    if (stream->is_behind)
        catch_up(stream);
}

/* The page has the events after number `from`. `content` is NULL if there was no room for it. */
static void pass_on(struct stream *stream, int64_t from, const struct event_page *page,
                    struct content *content)
{
    if (stream->worker)
        return;
    bool is_within = stream->query.after >= from && stream->query.after <= page->after;
    bool skips_by_time = stream->query.since_ms > clock_wall_ms() - TIMEOUT_MS;
    if (is_within && content && !skips_by_time && !is_backed_up(stream))
        send_page(stream, page, content);
    else
        catch_up(stream);
}

static void on_followed(const struct text *output, const struct error *failure, void *context)
{
    struct events *events = context;
    events->worker = NULL;
    struct event_page page = failure ? (struct event_page){0} : event_page_read(output);
    int64_t from = events->query.after == UNKNOWN ? page.after : events->query.after;
    bool has_changed = failure || !events->query.wait_ms || page.after != from;
    events->backend->generation += has_changed;
    if (!failure)
        events->query.after = page.after;
    /* After a failure, the streams are to hear at once that the daemon is back. */
    events->query.wait_ms = failure ? 0 : HEARTBEAT_MS;

    AUTO_CONTENT struct content *content = content_new(page.text, page.length, NULL);
    struct stream *stream;
    LIST_FOREACH (stream, &events->streams, link) {
        if (!failure)
            pass_on(stream, from, &page, content);
        else if (!is_backed_up(stream))
            send_heartbeat(stream, failure);
    }
    int64_t pause_ms = failure ? RETRY_MS : page.more || !has_changed ? 0 : PAUSE_MS;
    evtimer_add(events->timer, (&(struct timeval){.tv_usec = pause_ms * 1000}));
}

static void follow(struct events *events)
{
    if (events->worker || evtimer_pending(events->timer, NULL))
        return;
    if (events->count)
        events->worker = worker_start(events->follow_pool, event_page_fetch, &events->query,
                                      on_followed, events);
    else
        events->query = (struct event_query){events->backend, .after = UNKNOWN};
}

static void on_timer(evutil_socket_t fd, short what, void *events)
{
    (void)fd, (void)what;
    follow(events);
}

static void stream_free(struct long_reply *reply)
{
    struct stream *stream = CONTAINER_OF(reply, struct stream, reply);
    worker_cancel(stream->worker);
    LIST_REMOVE(stream, link);
    stream->events->count--;
    free(stream);
}

static int read_start(struct event_query *query, const char *last_id, const char *since,
                      struct error *err)
{
    if (since && when_parse(since, clock_wall_ms(), WHEN_PAST, &query->since_ms, err) < 0)
        return error_wrap(err, "--since");
    query->after = since ? 0 : UNKNOWN;
    if (last_id && *last_id && integer_parse(last_id, 0, INT64_MAX, &query->after, err) < 0)
        return error_wrap(err, "Last-Event-ID");
    return 0;
}

void events_serve(struct events *events, struct evhttp_request *request, const struct call *call)
{
    struct error err;
    struct event_query query = {.backend = events->backend};
    if (read_start(&query, http_request_header(request, "Last-Event-ID"),
                   option_value(&call->arguments, "since"), &err) < 0) {
        reply_error(request, &err);
        return;
    }
    if (events->count == STREAMS_MOST) {
        reply_too_many(request, "streams of events");
        return;
    }
    struct stream *stream = xcalloc(1, sizeof *stream);
    *stream =
        (struct stream){events, {request, on_drained, .on_gone = stream_free}, .query = query};
    LIST_INSERT_HEAD(&events->streams, stream, link);
    events->count++;
    http_reply_header(request, "X-Accel-Buffering", "no"); /* or nginx would hold events back */
    long_reply_open(&stream->reply);
    catch_up(stream);
    follow(events);
}

struct events *events_new(struct backend *backend)
{
    struct events *events = xcalloc(1, sizeof *events);
    *events = (struct events){
        backend,
        backend_pool_new(backend, 1, TIMEOUT_MS),
        backend_pool_new(backend, CATCH_UP_CHILDREN, TIMEOUT_MS),
        .query = {backend, .after = UNKNOWN},
        .timer = evtimer_new(backend->base, on_timer, events),
    };
    return events;
}

void events_free(struct events *events)
{
    struct error stopping;
    error_set(&stopping, ERROR_BUSY, "the server is stopping");
    for (struct stream *stream = LIST_FIRST(&events->streams), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        long_reply_end(&stream->reply);
        if (!stream->reply.has_begun)
            reply_error(stream->reply.request, &stopping);
        stream_free(&stream->reply);
    }
    event_free(events->timer);
    worker_pool_free(events->follow_pool);
    worker_pool_free(events->catch_up_pool);
    free(events);
}
