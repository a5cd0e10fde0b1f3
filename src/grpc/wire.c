#include "grpc/wire.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

/* Stop reading from a peer that does not read, once this many frames are unsent. */
#define MAX_QUEUED_FRAMES 512

static ssize_t send_bytes(nghttp2_session *session, const uint8_t *bytes, size_t length, int flags,
                          void *user_data)
{
    (void)session, (void)flags;
    struct wire *wire = user_data;
    ssize_t sent = TEMP_FAILURE_RETRY(send(wire->fd, bytes, length, MSG_NOSIGNAL));
    if (sent >= 0)
        return sent;
    wire->blocked = errno == EAGAIN;
    if (wire->blocked)
        return NGHTTP2_ERR_WOULDBLOCK;
    /* The peer has gone, but its last data is still to be read before the wire ends. */
    shutdown(wire->fd, SHUT_RDWR);
    return (ssize_t)length;
}

static void end(struct wire *wire, const char *why)
{
    event_del(wire->readable);
    event_del(wire->writable);
    wire->role->on_end(wire, why);
}

static void on_writable(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct wire *wire = context;
    wire->blocked = false;
    int result = nghttp2_session_send(wire->session);
    if (result < 0) {
        end(wire, nghttp2_strerror(result));
        return;
    }
    if (!nghttp2_session_want_read(wire->session) && !nghttp2_session_want_write(wire->session)) {
        end(wire, "the connection was ended by GOAWAY");
        return;
    }
    if (wire->blocked)
        event_add(wire->writable, NULL);
    if (wire->blocked && nghttp2_session_get_outbound_queue_size(wire->session) > MAX_QUEUED_FRAMES)
        event_del(wire->readable);
    else
        event_add(wire->readable, NULL);
}

static void on_readable(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct wire *wire = context;
    uint8_t bytes[16384];
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof bytes));
    if (length < 0 && errno == EAGAIN)
        return;
    if (length <= 0) {
        end(wire, "the connection was closed");
        return;
    }
    ssize_t used = nghttp2_session_mem_recv(wire->session, bytes, (size_t)length);
    if (used < 0)
        end(wire, nghttp2_strerror((int)used));
    else
        wire_wake(wire);
}

static nghttp2_session *session_new(struct wire *wire)
{
    const struct wire_role *role = wire->role;
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    if (nghttp2_session_callbacks_new(&callbacks) < 0 || nghttp2_option_new(&options) < 0)
        abort();
    nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, role->on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, role->on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, role->on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, role->on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, role->on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, role->on_stream_close);
    /* Older kubelets send a socket's path, or nothing, as :authority, which HTTP forbids. So each
     * role checks the headers that matter itself. */
    nghttp2_option_set_no_http_messaging(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);

    nghttp2_session *session;
    if ((role->serves ? nghttp2_session_server_new2(&session, callbacks, wire, options)
                      : nghttp2_session_client_new2(&session, callbacks, wire, options)) < 0)
        abort();
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
}

void wire_open(struct wire *wire, struct event_base *base, int fd, const struct wire_role *role)
{
    *wire = (struct wire){
        .role = role,
        .fd = fd,
        .readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, wire),
        .writable = event_new(base, fd, EV_WRITE, on_writable, wire),
    };
    wire->session = session_new(wire);
    nghttp2_settings_entry setting = {NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    if (role->serves)
        setting =
            (nghttp2_settings_entry){NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, WIRE_MAX_STREAMS};
    nghttp2_submit_settings(wire->session, NGHTTP2_FLAG_NONE, &setting, 1);
    wire_wake(wire);
}

void wire_wake(struct wire *wire)
{
    event_active(wire->writable, EV_WRITE, 0);
}

void wire_finish(struct wire *wire, int most_ms)
{
    nghttp2_session_send(wire->session);
    shutdown(wire->fd, SHUT_WR);
    poll(&(struct pollfd){wire->fd, .events = POLLRDHUP}, 1, most_ms);
}

void wire_close(struct wire *wire)
{
    if (!wire->session)
        return;
    nghttp2_session_del(TAKE(wire->session));
    event_free(wire->readable);
    event_free(wire->writable);
    close(wire->fd);
}

int wire_socket(const char *path, struct sockaddr_un *address, struct error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address->sun_path)
        return error_set(err, ERROR_INVALID, "a socket's path must be 1 to %zu bytes long: '%s'",
                         sizeof address->sun_path - 1, path);
    STRING_COPY(address->sun_path, path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd < 0 ? error_errno(err, errno, "cannot make a socket") : fd;
}

nghttp2_nv wire_header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NONE};
}

void wire_set_timer(struct event *timer, int64_t delay_ms)
{
    event_add(timer, &(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000});
}
