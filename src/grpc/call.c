#include "grpc/call.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

enum call_state {
    CALL_ARRIVING, /* its request is not yet whole */
    CALL_OPEN,     /* passed to the handler */
    CALL_ENDED,    /* its status is settled, though perhaps not sent */
};

struct grpc_call {
    struct connection *connection;
    LIST_ENTRY(grpc_call) siblings;
    int32_t stream;
    enum call_state state;

    char path[160];
    bool is_post, is_grpc, bad_timeout;
    const struct grpc_method *method;
    struct evbuffer *request;

    bool responding;                    /* the response's headers have been submitted */
    struct evbuffer *sending, *waiting; /* the message that is going out, and the newest after it */
    struct grpc_status status;

    /* Cancels the call with `verdict`: at its deadline, or at once after an update has failed. */
    struct event *timer;
    struct grpc_status verdict;
    grpc_cancel_fn *on_cancel;
    void *cancel_context;
};

static nghttp2_session *session_of(const struct grpc_call *call)
{
    return call->connection->wire.session;
}

static void drop_request(struct grpc_call *call)
{
    size_t length = evbuffer_get_length(call->request);
    call->connection->service->arriving_bytes -= length;
    evbuffer_drain(call->request, length);
}

/* Responses */

/* As trailers, or as the whole response if no message was sent. */
static void submit_status(struct grpc_call *call)
{
    char code[8];
    snprintf(code, sizeof code, "%d", call->status.code);
    AUTO_FREE char *text = grpc_text_encode(call->status.text);
    nghttp2_nv headers[] = {
        wire_header(":status", !call->is_post   ? "405"
                               : !call->is_grpc ? "415"
                                                : "200"),
        wire_header("content-type", "application/grpc"),
        wire_header("grpc-status", code),
        wire_header("grpc-message", text),
    };
    size_t count = ARRAY_LEN(headers) - !*text;
    if (call->responding)
        nghttp2_submit_trailer(session_of(call), call->stream, headers + 2, count - 2);
    else
        nghttp2_submit_response(session_of(call), call->stream, headers, count, NULL);
}

static ssize_t give_data(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t length,
                         uint32_t *flags, nghttp2_data_source *source, void *user_data)
{
    (void)session, (void)stream, (void)user_data;
    struct grpc_call *call = source->ptr;
    int given = evbuffer_remove(call->sending, bytes, length);
    if (!evbuffer_get_length(call->sending))
        evbuffer_add_buffer(call->sending, call->waiting);
    if (call->state == CALL_ENDED && !evbuffer_get_length(call->sending)) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        submit_status(call);
        return given;
    }
    return given ? given : NGHTTP2_ERR_DEFERRED;
}

static int queue_message(struct grpc_call *call, const ProtobufCMessage *message,
                         struct grpc_status *status)
{
    evbuffer_drain(call->waiting, evbuffer_get_length(call->waiting));
    if (grpc_message_write(evbuffer_get_length(call->sending) ? call->waiting : call->sending,
                           message, status) < 0)
        return -1;
    if (call->responding) {
        nghttp2_session_resume_data(session_of(call), call->stream);
    } else {
        nghttp2_nv headers[] = {wire_header(":status", "200"),
                                wire_header("content-type", "application/grpc")};
        nghttp2_data_provider provider = {.source.ptr = call, .read_callback = give_data};
        nghttp2_submit_response(session_of(call), call->stream, headers, ARRAY_LEN(headers),
                                &provider);
        call->responding = true;
    }
    wire_wake(&call->connection->wire);
    return 0;
}

void grpc_call_finish(struct grpc_call *call, const struct grpc_status *status)
{
    call->state = CALL_ENDED;
    call->status = *status;
    drop_request(call);
    if (call->responding)
        nghttp2_session_resume_data(session_of(call), call->stream);
    else
        submit_status(call);
    wire_wake(&call->connection->wire);
}

void grpc_call_reply(struct grpc_call *call, const ProtobufCMessage *message)
{
    struct grpc_status status = {GRPC_OK, ""};
    queue_message(call, message, &status);
    grpc_call_finish(call, &status);
}

void grpc_call_fail(struct grpc_call *call, const struct error *err)
{
    struct grpc_status status;
    grpc_status_set(&status, grpc_code_of(err->kind), "%s", err->text);
    grpc_call_finish(call, &status);
}

void grpc_call_update(struct grpc_call *call, const ProtobufCMessage *message)
{
    if (queue_message(call, message, &call->verdict) < 0)
        event_active(call->timer, EV_TIMEOUT, 0);
}

size_t calls_update(struct connection *connection, const char *path,
                    const ProtobufCMessage *message)
{
    size_t count = 0;
    struct grpc_call *call;
    LIST_FOREACH (call, &connection->calls, siblings) {
        if (call->state == CALL_OPEN && string_equal(call->path, path)) {
            grpc_call_update(call, message);
            count++;
        }
    }
    return count;
}

/* Cancellation */

void grpc_call_on_cancel(struct grpc_call *call, grpc_cancel_fn *on_cancel, void *context)
{
    call->on_cancel = on_cancel;
    call->cancel_context = context;
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct grpc_call *call = context;
    bool was_open = call->state == CALL_OPEN;
    if (call->state != CALL_ENDED)
        grpc_call_finish(call, &call->verdict);
    /* The status would wait behind data for as long as the peer does not read. */
    if (call->verdict.code == GRPC_DEADLINE_EXCEEDED && evbuffer_get_length(call->sending)) {
        nghttp2_submit_rst_stream(session_of(call), NGHTTP2_FLAG_NONE, call->stream,
                                  NGHTTP2_CANCEL);
        wire_wake(&call->connection->wire);
    }
    if (was_open && call->on_cancel)
        call->on_cancel(&call->verdict, call->cancel_context);
}

static void call_free(struct grpc_call *call, const char *why)
{
    LIST_REMOVE(call, siblings);
    if (call->state == CALL_OPEN && call->on_cancel) {
        grpc_status_set(&call->verdict, GRPC_CANCELLED, "%s", why);
        call->on_cancel(&call->verdict, call->cancel_context);
    }
    drop_request(call);
    evbuffer_free(call->request);
    evbuffer_free(call->sending);
    evbuffer_free(call->waiting);
    event_free(call->timer);
    free(call);
}

void calls_close(struct connection *connection, const char *why)
{
    /* The wire goes last, since a cancel function may end another of its calls. */
    while (!LIST_EMPTY(&connection->calls))
        call_free(LIST_FIRST(&connection->calls), why);
    wire_close(&connection->wire);
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t code, void *user_data)
{
    (void)code, (void)user_data;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call)
        call_free(call, "the peer cancelled the call");
    return 0;
}

/* A call that is answered before its request has ended would otherwise keep its stream. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *user_data)
{
    (void)user_data;
    if (frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
        nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                  NGHTTP2_NO_ERROR);
    return 0;
}

/* Requests */

static bool opens_call(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static struct grpc_call *arriving_call(nghttp2_session *session, int32_t stream)
{
    struct grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    return call && call->state == CALL_ARRIVING ? call : NULL;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *user_data)
{
    if (!opens_call(frame))
        return 0;
    struct connection *connection = user_data;
    struct grpc_call *call = xcalloc(1, sizeof *call);
    *call = (struct grpc_call){
        .connection = connection,
        .stream = frame->hd.stream_id,
        .request = evbuffer_new(),
        .sending = evbuffer_new(),
        .waiting = evbuffer_new(),
        .timer = evtimer_new(connection->service->base, on_timer, call),
        .verdict = {GRPC_DEADLINE_EXCEEDED, "the call's deadline has passed"},
    };
    LIST_INSERT_HEAD(&connection->calls, call, siblings);
    return nghttp2_session_set_stream_user_data(session, call->stream, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame,
                     const uint8_t *name_bytes, size_t name_length, const uint8_t *value_bytes,
                     size_t value_length, uint8_t flags, void *user_data)
{
    (void)flags, (void)user_data;
    /* nghttp2 ends the name and value with a NUL. No header that we read contains another. */
    const char *name = (const char *)name_bytes, *value = (const char *)value_bytes;
    struct grpc_call *call = arriving_call(session, frame->hd.stream_id);
    if (!call || !opens_call(frame) || strlen(name) != name_length || strlen(value) != value_length)
        return 0;
    if (string_equal(name, ":path")) {
        STRING_COPY(call->path, value);
    } else if (string_equal(name, ":method")) {
        call->is_post = string_equal(value, "POST");
    } else if (string_equal(name, "content-type")) {
        call->is_grpc = string_equal(value, "application/grpc") ||
                        string_equal(value, "application/grpc+proto") ||
                        string_starts(value, "application/grpc;");
    } else if (string_equal(name, "grpc-timeout")) {
        int64_t timeout_ms = grpc_timeout_parse_ms(value);
        call->bad_timeout = timeout_ms == UNKNOWN;
        if (!call->bad_timeout)
            wire_set_timer(call->timer, timeout_ms);
    }
    return 0;
}

static int check_headers(struct grpc_call *call, struct grpc_status *status)
{
    if (!call->is_post || !call->is_grpc)
        return grpc_status_set(status, GRPC_INTERNAL, "expected a POST of application/grpc");
    if (call->bad_timeout)
        return grpc_status_set(status, GRPC_INTERNAL, "grpc-timeout is malformed");
    call->method = call->connection->service->methods;
    while (call->method->path && !string_equal(call->method->path, call->path))
        call->method++;
    if (!call->method->path)
        return grpc_status_set(status, GRPC_UNIMPLEMENTED, "unknown method '%s'", call->path);
    return 0;
}

static int add_to_request(struct grpc_call *call, const uint8_t *bytes, size_t length,
                          struct grpc_status *status)
{
    struct service *service = call->connection->service;
    if (service->arriving_bytes + length > GRPC_MAX_ARRIVING_BYTES)
        return grpc_status_set(status, GRPC_RESOURCE_EXHAUSTED,
                               "more than %d bytes of requests are arriving at once",
                               GRPC_MAX_ARRIVING_BYTES);
    service->arriving_bytes += length;
    evbuffer_add(call->request, bytes, length);
    ssize_t size = grpc_message_size(call->request, status);
    if (size > 0 && evbuffer_get_length(call->request) > (size_t)size)
        return grpc_status_set(status, GRPC_INTERNAL, "%s takes one request message", call->path);
    return size < 0 ? -1 : 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t length, void *user_data)
{
    (void)flags, (void)user_data;
    struct grpc_call *call = arriving_call(session, stream);
    struct grpc_status status;
    if (call && add_to_request(call, bytes, length, &status) < 0)
        grpc_call_finish(call, &status);
    return 0;
}

static int dispatch(struct grpc_call *call, struct grpc_status *status)
{
    struct service *service = call->connection->service;
    AUTO_MESSAGE ProtobufCMessage *request = NULL;
    size_t length = evbuffer_get_length(call->request);
    int found = grpc_message_read(call->request, call->method->request, &request, status);
    service->arriving_bytes -= length - evbuffer_get_length(call->request);
    if (found < 0)
        return -1;
    if (!found)
        return grpc_status_set(status, GRPC_INTERNAL, "the request ended before its message did");
    call->state = CALL_OPEN;
    call->method->handle(call, request, service->context);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user_data)
{
    (void)user_data;
    struct grpc_call *call = arriving_call(session, frame->hd.stream_id);
    if (!call || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    struct grpc_status status;
    if ((opens_call(frame) && check_headers(call, &status) < 0) ||
        ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) && dispatch(call, &status) < 0))
        grpc_call_finish(call, &status);
    return 0;
}

struct wire_role calls_role(void)
{
    return (struct wire_role){
        .serves = true,
        .on_begin_headers = on_begin_headers,
        .on_header = on_header,
        .on_data = on_data,
        .on_frame = on_frame,
        .on_frame_sent = on_frame_sent,
        .on_stream_close = on_stream_close,
    };
}
