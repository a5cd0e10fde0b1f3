#include "grpc/client.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "grpc/wire.h"

/* grpc-timeout has at most eight digits. */
#define TIMEOUT_MAX_COUNT 99999999

#define DEADLINE_PASSED "the call's deadline has passed"

struct grpc_client_call {
    struct wire wire;
    const ProtobufCMessageDescriptor *reply_type;
    grpc_update_fn *on_update;
    grpc_done_fn *on_done;
    void *context;
    int64_t deadline_ms; /* by clock_steady_ms; 0 for none */

    struct evbuffer *request, *response;
    ProtobufCMessage *reply;
    bool replied;

    char http_status[4];
    bool has_code; /* whether `told` holds the peer's grpc-status */
    struct grpc_status told;

    bool ended;
    struct grpc_status status;

    /* Callbacks run from their own event, as its last action, so that they may end the call. */
    struct event *deliver, *deadline;
};

void grpc_client_cancel(struct grpc_client_call *call)
{
    if (!call)
        return;
    wire_close(&call->wire);
    event_free(call->deliver);
    event_free(call->deadline);
    evbuffer_free(call->request);
    evbuffer_free(call->response);
    grpc_message_clear(&call->reply);
    free(call);
}

/* Only the first status counts. */
static void end(struct grpc_client_call *call, enum grpc_code code, const char *text)
{
    if (call->ended)
        return;
    call->ended = true;
    grpc_status_set(&call->status, code, "%s", text);
    event_active(call->deliver, EV_TIMEOUT, 0);
}

static void report(struct grpc_client_call *call)
{
    struct grpc_status status = call->status;
    bool incomplete = evbuffer_get_length(call->response) || (!call->on_update && !call->replied);
    if (status.code == GRPC_OK && incomplete)
        grpc_status_set(&status, GRPC_INTERNAL, "the response ended before its message did");
    AUTO_MESSAGE ProtobufCMessage *reply = TAKE(call->reply);
    grpc_done_fn *on_done = call->on_done;
    void *context = call->context;
    grpc_client_cancel(call);
    on_done(&status, status.code == GRPC_OK ? reply : NULL, context);
}

/* One message at a time. It runs again before the socket is next read, so none pile up. */
static void on_deliver(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct grpc_client_call *call = context;
    AUTO_MESSAGE ProtobufCMessage *message = NULL;
    int found = grpc_message_read(call->response, call->reply_type, &message, &call->status);
    if (found > 0 && call->replied)
        found = grpc_status_set(&call->status, GRPC_INTERNAL, "expected one reply, and got more");
    if (found < 0 || (!found && call->ended)) {
        report(call);
    } else if (found) {
        event_active(call->deliver, EV_TIMEOUT, 0);
        if (call->on_update) {
            call->on_update(message, call->context);
        } else {
            call->reply = TAKE(message);
            call->replied = true;
        }
    }
}

static void on_deadline(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    end(context, GRPC_DEADLINE_EXCEEDED, DEADLINE_PASSED);
}

static void on_end(struct wire *wire, const char *why)
{
    end((struct grpc_client_call *)wire, GRPC_UNAVAILABLE, why);
    wire_close(wire);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame,
                     const uint8_t *name_bytes, size_t name_length, const uint8_t *value_bytes,
                     size_t value_length, uint8_t flags, void *user_data)
{
    (void)session, (void)frame, (void)name_length, (void)value_length, (void)flags;
    struct grpc_client_call *call = user_data;
    const char *name = (const char *)name_bytes, *value = (const char *)value_bytes;
    if (string_equal(name, ":status")) {
        STRING_COPY(call->http_status, value);
    } else if (string_equal(name, "grpc-status")) {
        call->told.code = grpc_code_parse(value);
        call->has_code = true;
    } else if (string_equal(name, "grpc-message")) {
        AUTO_FREE char *text = grpc_text_decode(value);
        STRING_COPY(call->told.text, text);
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t length, void *user_data)
{
    (void)session, (void)flags, (void)stream;
    struct grpc_client_call *call = user_data;
    if (!call->ended && string_equal(call->http_status, "200")) {
        evbuffer_add(call->response, bytes, length);
        event_active(call->deliver, EV_TIMEOUT, 0);
    }
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user_data)
{
    (void)session;
    struct grpc_client_call *call = user_data;
    if ((frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) ||
        !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    if (!call->has_code)
        grpc_status_set(&call->told, GRPC_UNKNOWN, "the answer was HTTP %s, with no grpc-status",
                        call->http_status);
    end(call, call->told.code, call->told.text);
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t code, void *user_data)
{
    (void)session, (void)stream;
    /* A server that keeps the deadline too may be the first to notice it. */
    struct grpc_client_call *call = user_data;
    if (call->deadline_ms && clock_steady_ms() >= call->deadline_ms)
        end(call, GRPC_DEADLINE_EXCEEDED, DEADLINE_PASSED);
    AUTO_FREE char *text = xasprintf("the call was reset: %s", nghttp2_http2_strerror(code));
    end(call,
        code == NGHTTP2_CANCEL           ? GRPC_CANCELLED
        : code == NGHTTP2_REFUSED_STREAM ? GRPC_UNAVAILABLE
                                         : GRPC_INTERNAL,
        text);
    return 0;
}

static const struct wire_role client_role = {
    .on_header = on_header,
    .on_data = on_data,
    .on_frame = on_frame,
    .on_stream_close = on_stream_close,
    .on_end = on_end,
};

static ssize_t give_data(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t length,
                         uint32_t *flags, nghttp2_data_source *source, void *user_data)
{
    (void)session, (void)stream, (void)user_data;
    struct evbuffer *request = source->ptr;
    int given = evbuffer_remove(request, bytes, length);
    if (!evbuffer_get_length(request))
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return given;
}

static void submit(struct grpc_client_call *call, const struct grpc_plan *plan)
{
    AUTO_FREE char *timeout =
        plan->timeout_ms <= TIMEOUT_MAX_COUNT
            ? xasprintf("%" PRId64 "m", plan->timeout_ms)
            : xasprintf("%" PRId64 "S", MIN(plan->timeout_ms / 1000 + 1, TIMEOUT_MAX_COUNT));
    nghttp2_nv headers[] = {
        wire_header(":method", "POST"),
        wire_header(":scheme", "http"),
        wire_header(":path", plan->path),
        wire_header(":authority", "localhost"),
        wire_header("te", "trailers"),
        wire_header("content-type", "application/grpc"),
        wire_header("user-agent", "gpulot/" GPULOT_VERSION),
        wire_header("grpc-timeout", timeout),
    };
    nghttp2_data_provider provider = {.source.ptr = call->request, .read_callback = give_data};
    nghttp2_submit_request(call->wire.session, NULL, headers,
                           ARRAY_LEN(headers) - !plan->timeout_ms, &provider, NULL);
    if (plan->timeout_ms)
        wire_set_timer(call->deadline, plan->timeout_ms);
}

/* A Unix socket connects or fails at once, even one that does not block. */
static int connect_to(const char *path, struct error *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int fd = wire_socket(path, &address, err);
    if (fd < 0)
        return -1;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return error_errno(err, errno, "cannot connect to %s", path);
    return fd_take(&fd);
}

struct grpc_client_call *grpc_client_start(struct event_base *base, const struct grpc_plan *plan)
{
    struct grpc_client_call *call = xcalloc(1, sizeof *call);
    *call = (struct grpc_client_call){
        .reply_type = plan->reply,
        .on_update = plan->on_update,
        .on_done = plan->on_done,
        .context = plan->context,
        .deadline_ms = plan->timeout_ms ? clock_steady_ms() + plan->timeout_ms : 0,
        .request = evbuffer_new(),
        .response = evbuffer_new(),
        .deliver = evtimer_new(base, on_deliver, call),
        .deadline = evtimer_new(base, on_deadline, call),
    };
    struct grpc_status status;
    if (grpc_message_write(call->request, plan->request, &status) < 0) {
        end(call, status.code, status.text);
        return call;
    }
    struct error err = {0};
    int fd = connect_to(plan->socket_path, &err);
    if (fd < 0) {
        end(call, GRPC_UNAVAILABLE, err.text);
        return call;
    }
    wire_open(&call->wire, base, fd, &client_role);
    submit(call, plan);
    return call;
}
