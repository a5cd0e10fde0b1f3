/* The server against a peer that speaks bare HTTP/2, and so can get gRPC wrong. */
#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "fixture.h"
#include "grpc/wire.h"

struct stream {
    const char *bytes;
    size_t length;
    bool stays_open; /* the request is never ended */

    int32_t id;
    bool closed;
    uint32_t reset_code;
    char http_status[8], code[8], text[160];
};

struct peer {
    struct wire wire;
    bool ended;
};

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *user_data)
{
    (void)name_length, (void)value_length, (void)flags, (void)user_data;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (string_equal((const char *)name, ":status"))
        STRING_COPY(stream->http_status, (const char *)value);
    if (string_equal((const char *)name, "grpc-status"))
        STRING_COPY(stream->code, (const char *)value);
    if (string_equal((const char *)name, "grpc-message"))
        STRING_COPY(stream->text, (const char *)value);
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code, void *user_data)
{
    (void)user_data;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    stream->closed = true;
    stream->reset_code = code;
    return 0;
}

static void on_end(struct wire *wire, const char *why)
{
    (void)why;
    ((struct peer *)wire)->ended = true;
}

static ssize_t give_data(nghttp2_session *session, int32_t id, uint8_t *bytes, size_t length,
                         uint32_t *flags, nghttp2_data_source *source, void *user_data)
{
    (void)session, (void)id, (void)user_data;
    struct stream *stream = source->ptr;
    length = MIN(length, stream->length);
    memcpy(bytes, stream->bytes, length);
    stream->bytes += length;
    stream->length -= length;
    if (!stream->length)
        *flags |=
            NGHTTP2_DATA_FLAG_EOF | (stream->stays_open ? NGHTTP2_DATA_FLAG_NO_END_STREAM : 0);
    return (ssize_t)length;
}

static int connect_to(const struct fixture *fixture)
{
    struct sockaddr_un address;
    int fd = wire_socket(fixture->socket_path, &address, NULL);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void peer_open(struct peer *peer, const struct fixture *fixture)
{
    static const struct wire_role role = {
        .on_header = on_header, .on_stream_close = on_stream_close, .on_end = on_end};
    peer->ended = false;
    wire_open(&peer->wire, fixture->base, connect_to(fixture), &role);
}

/* A good request to `path`, but for one header if `name` is not NULL. */
static void peer_send(struct peer *peer, struct stream *stream, const char *path, const char *name,
                      const char *value)
{
    const char *pairs[][2] = {
        {":method", "POST"},         {":scheme", "http"},    {":path", path},
        {":authority", "localhost"}, {"grpc-timeout", "1H"}, {"content-type", "application/grpc"},
    };
    nghttp2_nv headers[ARRAY_LEN(pairs)];
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++)
        headers[i] =
            wire_header(pairs[i][0], name && string_equal(name, pairs[i][0]) ? value : pairs[i][1]);
    nghttp2_data_provider provider = {.source.ptr = stream, .read_callback = give_data};
    stream->id = nghttp2_submit_request(peer->wire.session, NULL, headers, ARRAY_LEN(headers),
                                        &provider, stream);
    wire_wake(&peer->wire);
}

#define BYTES(literal) .bytes = (literal), .length = sizeof(literal) - 1
#define EMPTY_MESSAGE BYTES("\0\0\0\0\0")

static void test_a_bad_request_ends_only_its_call(void **state)
{
    struct fixture *fixture = *state;
    static const struct {
        const char *header, *value;
        struct stream stream;
        const char *http_status, *code, *text;
    } cases[] = {
        {":method", "GET", {EMPTY_MESSAGE}, "405", "13", "expected a POST"},
        {"content-type", "application/grpc-web", {EMPTY_MESSAGE}, "415", "13", "application/grpc"},
        {"grpc-timeout", "soon", {EMPTY_MESSAGE}, "200", "13", "grpc-timeout"},
        {":path",
         "/a.Broker/Stream",
         {BYTES(""), .stays_open = true},
         "200",
         "12",
         "unknown method"},
        {NULL, NULL, {BYTES("")}, "200", "13", "ended before"},
        {NULL, NULL, {BYTES("\0\0\0\0\2\20")}, "200", "13", "ended before"},
        {NULL, NULL, {BYTES("\0\0\0\0\2\12\77")}, "200", "13", "not a valid Note"},
        {NULL, NULL, {BYTES("\0\0\0\0\0\0\0\0\0\0")}, "200", "13", "one request message"},
        {NULL, NULL, {BYTES("\1\0\0\0\0")}, "200", "12", "compressed"},
        {NULL, NULL, {BYTES("\0\377\377\377\377"), .stays_open = true}, "200", "8", "4294967295"},
        /* Older kubelets send these two. */
        {":authority", "", {EMPTY_MESSAGE}, "200", "0", ""},
        {":authority", "/var/lib/kubelet/a.sock", {EMPTY_MESSAGE}, "200", "0", ""},
        {"content-type", "application/grpc+proto", {EMPTY_MESSAGE}, "200", "0", ""},
    };
    struct peer peer;
    peer_open(&peer, fixture);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct stream stream = cases[i].stream;
        peer_send(&peer, &stream, "/echo/Same", cases[i].header, cases[i].value);
        RUN_UNTIL(fixture, stream.closed || peer.ended);
        if (!string_equal(stream.http_status, cases[i].http_status) ||
            !string_equal(stream.code, cases[i].code) || !strstr(stream.text, cases[i].text))
            fail_msg("case %zu: HTTP %s, status %s: %s", i, stream.http_status, stream.code,
                     stream.text);
    }
    wire_close(&peer.wire);
}

static bool has_closed(int fd)
{
    char bytes[256];
    ssize_t length = read(fd, bytes, sizeof bytes);
    return length == 0 || (length < 0 && errno != EAGAIN);
}

#define PREFACE NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0"

static void test_a_bad_frame_ends_only_its_connection(void **state)
{
    struct fixture *fixture = *state;
    static const struct stream cases[] = {
        {BYTES("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")},
        {BYTES(NGHTTP2_CLIENT_MAGIC "\0\0\0\1\5\0\0\0\1")},     /* no SETTINGS first */
        {BYTES(PREFACE "\377\377\377\1\4\0\0\0\1")},            /* a frame of 16 MiB */
        {BYTES(PREFACE "\0\0\1\0\0\0\0\0\0x")},                 /* DATA on stream 0 */
        {BYTES(PREFACE "\0\0\1\1\5\0\0\0\1\376")},              /* a header that is in no table */
        {BYTES(PREFACE "\0\0\4\10\0\0\0\0\0\177\377\377\377")}, /* a window that overflows */
    };
    struct outcome watcher;
    start_call(fixture, (struct grpc_plan){.path = "/echo/Hold", .on_update = note_update},
               &watcher);
    RUN_UNTIL(fixture, fixture->held);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLOSE int fd = connect_to(fixture);
        assert_int_equal(fd_write_all(fd, cases[i].bytes, cases[i].length, NULL), 0);
        RUN_UNTIL(fixture, has_closed(fd));
        grpc_call_update(fixture->held, NULL);
        RUN_UNTIL(fixture, watcher.updates == (int)i + 1);
    }
    assert_int_equal(fixture->cancels, 0);
    grpc_client_cancel(watcher.call);
}

/* What a peer would send for one call that is answered and one that is left open. */
static void record_conversation(const struct fixture *fixture, struct text *bytes)
{
    static const struct wire_role role = {.on_end = on_end};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    AUTO_CLOSE int far_end = ends[1];
    struct peer peer;
    wire_open(&peer.wire, fixture->base, ends[0], &role);
    struct stream answered = {BYTES("\0\0\0\0\5\12\1x\20\7")}, held = {EMPTY_MESSAGE};
    peer_send(&peer, &held, "/echo/Hold", NULL, NULL);
    peer_send(&peer, &answered, "/echo/Same", NULL, NULL);
    nghttp2_session_send(peer.wire.session);
    wire_close(&peer.wire);
    assert_int_equal(fd_read_all(far_end, 4096, bytes, NULL), 0);
}

static void test_no_flipped_bit_harms_the_server(void **state)
{
    struct fixture *fixture = *state;
    AUTO_TEXT struct text bytes = {0};
    record_conversation(fixture, &bytes);
    for (size_t bit = 0; bit < bytes.length * 8; bit++) {
        uint8_t *byte = (uint8_t *)bytes.data + bit / 8, mask = (uint8_t)(1 << bit % 8);
        AUTO_CLOSE int fd = connect_to(fixture);
        *byte ^= mask;
        assert_int_equal(fd_write_all(fd, bytes.data, bytes.length, NULL), 0);
        *byte ^= mask;
        shutdown(fd, SHUT_WR);
        RUN_UNTIL(fixture, has_closed(fd));
    }
    assert_true(fixture->holds > 0);
    assert_int_equal(fixture->cancels, fixture->holds);
    assert_int_equal(make_call(fixture, (struct grpc_plan){.path = "/echo/Same"}).updates, 1);
}

static void test_the_server_keeps_a_deadline_and_hears_a_cancel(void **state)
{
    struct fixture *fixture = *state;
    struct peer peer;
    peer_open(&peer, fixture);
    struct stream timed = {EMPTY_MESSAGE}, cancelled = {EMPTY_MESSAGE};
    peer_send(&peer, &timed, "/echo/Hold", "grpc-timeout", "10m");
    RUN_UNTIL(fixture, timed.closed);
    assert_string_equal(timed.code, "4");
    assert_int_equal(fixture->cancels, fixture->holds);

    peer_send(&peer, &cancelled, "/echo/Hold", NULL, NULL);
    RUN_UNTIL(fixture, fixture->held);
    nghttp2_submit_rst_stream(peer.wire.session, NGHTTP2_FLAG_NONE, cancelled.id, NGHTTP2_CANCEL);
    wire_wake(&peer.wire);
    RUN_UNTIL(fixture, !fixture->held);
    assert_int_equal(fixture->cancelled.code, GRPC_CANCELLED);
    assert_false(peer.ended);
    wire_close(&peer.wire);
}

static void test_a_deadline_ends_a_reply_that_is_not_being_read(void **state)
{
    struct fixture *fixture = *state;
    struct peer peer;
    peer_open(&peer, fixture);
    nghttp2_submit_settings(peer.wire.session, NGHTTP2_FLAG_NONE,
                            &(nghttp2_settings_entry){NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 0}, 1);
    struct stream stream = {EMPTY_MESSAGE};
    peer_send(&peer, &stream, "/echo/Same", "grpc-timeout", "10m");
    RUN_UNTIL(fixture, stream.closed);
    assert_int_equal(stream.reset_code, NGHTTP2_CANCEL);
    wire_close(&peer.wire);
}

static void test_unfinished_requests_cannot_fill_the_memory(void **state)
{
    struct fixture *fixture = *state;
    static char unfinished[GRPC_MAX_MESSAGE_BYTES] = "\0\0\100\0\0";
    struct stream streams[GRPC_MAX_ARRIVING_BYTES / sizeof unfinished + 1];
    struct peer peer;
    peer_open(&peer, fixture);
    for (struct stream *stream = streams; stream < streams + ARRAY_LEN(streams); stream++) {
        *stream = (struct stream){unfinished, sizeof unfinished, .stays_open = true};
        peer_send(&peer, stream, "/echo/Same", NULL, NULL);
        RUN_UNTIL(fixture, !stream->length || stream->closed);
    }
    assert_string_equal(streams[ARRAY_LEN(streams) - 2].code, "");
    assert_string_equal(streams[ARRAY_LEN(streams) - 1].code, "8");

    wire_close(&peer.wire);
    RUN_UNTIL(fixture, make_call(fixture, (struct grpc_plan){.path = "/echo/Same"}).updates);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_a_bad_request_ends_only_its_call),
        FIXTURE_TEST(test_a_bad_frame_ends_only_its_connection),
        FIXTURE_TEST(test_no_flipped_bit_harms_the_server),
        FIXTURE_TEST(test_the_server_keeps_a_deadline_and_hears_a_cancel),
        FIXTURE_TEST(test_a_deadline_ends_a_reply_that_is_not_being_read),
        FIXTURE_TEST(test_unfinished_requests_cannot_fill_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
