#include "web/reports.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "web/public.h"
#include "web/reply.h"

/* Longer than a daemon waits for its cluster, so that the daemon's reason is the one given. */
#define TIMEOUT_MS 30000
#define REPORT_CHILDREN 4
#define VIEW_CHILDREN 2
#define WAITING_MOST 128
#define REPORT_MOST_BYTES (8 << 20)
#define VIEW_LASTS_MS 1000
/* Between two fetches of one view there is a pause: so many times what the last one took, within
 * these bounds. */
#define PAUSE_FACTOR 4
#define PAUSE_LEAST_MS 200
#define PAUSE_MOST_MS 500

struct requests {
    struct evhttp_request **items;
    size_t count;
};

/* One call, with all the requests that make it. */
struct report {
    struct reports *reports;
    char *key;
    struct call *call;
    struct worker *worker;                       /* or NULL */
    struct requests current;                     /* which the worker's result will answer */
    struct requests next;                        /* which need a later one */
    struct content *view;                        /* the last result, if it may be reused; or NULL */
    int64_t generation, began_ms, pause_ends_ms; /* of the last fetch */
    struct event *timer;
};

struct reports {
    struct backend *backend;
    struct worker_pool *report_pool, *view_pool;
    struct map by_key;
    size_t waiting_count;
    int64_t action_count;
};

static bool is_view(const struct report *report)
{
    return report->call->endpoint->kind == ENDPOINT_VIEW;
}

static bool is_csv(const struct report *report)
{
    return option_given(&report->call->arguments, "csv");
}

/* Runs in a worker. */
static int fetch(const void *input, struct text *output, struct error *err)
{
    const struct report *report = input;
    const struct endpoint *endpoint = report->call->endpoint;
    struct session session;
    if (backend_connect(report->reports->backend, &session, err) < 0)
        return -1;
    if (is_csv(report)) {
        if (endpoint->fetch_csv(&session, report->call, output, err) < 0)
            return -1;
    } else {
        json_t *json = endpoint->fetch(&session, report->call, err);
        if (!json)
            return -1;
        if (report->reports->backend->is_public)
            public_redact(json);
        AUTO_FREE char *compact = json_compact(json);
        text_addf(output, "%s\n", compact);
    }
    if (output->length <= REPORT_MOST_BYTES)
        return 0;
    text_clear(output);
    return error_set(err, ERROR_REFUSED, "the reply would be over %d MiB; ask for less",
                     REPORT_MOST_BYTES >> 20);
}

static void send_content(const struct report *report, struct evhttp_request *request,
                         struct content *content)
{
    content_add_to(content, 0, evhttp_request_get_output_buffer(request));
    http_reply_buffered(request, HTTP_OK,
                        is_csv(report) ? "text/csv; charset=utf-8" : "application/json");
}

/* With `content`, or if that is NULL with `failure`. Empties `requests`. */
static void answer(struct report *report, struct requests *requests, struct content *content,
                   const struct error *failure)
{
    for (size_t i = 0; i < requests->count; i++) {
        if (content)
            send_content(report, requests->items[i], content);
        else
            reply_error(requests->items[i], failure);
    }
    report->reports->waiting_count -= requests->count;
    free(requests->items);
    *requests = (struct requests){0};
}

static void report_free(void *pointer)
{
    struct report *report = pointer;
    struct error stopping;
    error_set(&stopping, ERROR_BUSY, "the server is stopping");
    answer(report, &report->current, NULL, &stopping);
    answer(report, &report->next, NULL, &stopping);
    worker_cancel(report->worker);
    content_release(report->view);
    event_free(report->timer);
    call_free(report->call);
    free(report->key);
    free(report);
}

static void advance(struct report *report);

static void on_fetched(const struct text *output, const struct error *failure, void *context)
{
    struct report *report = context;
    report->worker = NULL;
    struct error err = failure ? *failure : (struct error){0};
    AUTO_CONTENT struct content *content =
        failure ? NULL : content_new(output->data, output->length, &err);
    if (report->call->endpoint->kind == ENDPOINT_ACTION)
        report->reports->backend->generation++;
    answer(report, &report->current, content, &err);
    if (is_view(report)) {
        int64_t now_ms = clock_steady_ms(), pause_ms = PAUSE_FACTOR * (now_ms - report->began_ms);
        report->pause_ends_ms = now_ms + MIN(MAX(pause_ms, PAUSE_LEAST_MS), PAUSE_MOST_MS);
        report->view = TAKE(content);
    }
    advance(report);
}

/* Starts the next fetch if it is wanted and due. Frees the report once nothing can use it. */
static void advance(struct report *report)
{
    struct reports *reports = report->reports;
    if (report->worker)
        return;
    int64_t now_ms = clock_steady_ms();
    int64_t due_ms = report->next.count || !report->view ? report->pause_ends_ms
                                                         : report->began_ms + VIEW_LASTS_MS;
    if (now_ms < due_ms) {
        int64_t delay_ms = due_ms - now_ms;
        evtimer_add(report->timer, (&(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000}));
    } else if (!report->next.count) {
        report_free(map_remove(&reports->by_key, report->key));
    } else {
        SWAP(report->current, report->next);
        content_release(TAKE(report->view));
        report->generation = reports->backend->generation;
        report->began_ms = now_ms;
        report->worker = worker_start(is_view(report) ? reports->view_pool : reports->report_pool,
                                      fetch, report, on_fetched, report);
    }
}

static void on_timer(evutil_socket_t fd, short what, void *report)
{
    (void)fd, (void)what;
    advance(report);
}

/* Takes over `call`. */
static struct report *report_of(struct reports *reports, struct call *call)
{
    AUTO_CALL struct call *owned = call;
    AUTO_FREE char *key = call->endpoint->kind == ENDPOINT_ACTION
                              ? xasprintf("action %" PRId64, ++reports->action_count)
                              : call_key(call);
    struct report *report = map_get(&reports->by_key, key);
    if (report)
        return report;
    report = xcalloc(1, sizeof *report);
    *report = (struct report){reports, TAKE(key), TAKE(owned),
                              .timer = evtimer_new(reports->backend->base, on_timer, report)};
    map_put(&reports->by_key, report->key, report);
    return report;
}

void reports_serve(struct reports *reports, struct evhttp_request *request, struct call *call)
{
    if (reports->waiting_count == WAITING_MOST) {
        call_free(call);
        reply_too_many(request, "requests that wait for gpulotd");
        return;
    }
    struct report *report = report_of(reports, call);
    bool is_current = is_view(report) && report->generation == reports->backend->generation &&
                      clock_steady_ms() - report->began_ms < VIEW_LASTS_MS;
    if (is_current && report->view) {
        send_content(report, request, report->view);
        return;
    }
    struct requests *requests = is_current && report->worker ? &report->current : &report->next;
    *ARRAY_PUSH(requests->items, requests->count) = request;
    reports->waiting_count++;
    advance(report);
}

struct reports *reports_new(struct backend *backend)
{
    struct reports *reports = xcalloc(1, sizeof *reports);
    *reports = (struct reports){backend, backend_pool_new(backend, REPORT_CHILDREN, TIMEOUT_MS),
                                .view_pool = backend_pool_new(backend, VIEW_CHILDREN, TIMEOUT_MS)};
    return reports;
}

void reports_free(struct reports *reports)
{
    map_clear(&reports->by_key, report_free);
    worker_pool_free(reports->report_pool);
    worker_pool_free(reports->view_pool);
    free(reports);
}
