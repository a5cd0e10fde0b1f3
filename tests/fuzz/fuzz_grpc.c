/* gRPC: the bytes that a peer sends after HTTP/2's greeting, a framed message, and the values of
 * gRPC's headers. When a connection ends, no call and no counted byte may be left. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "echo.pb-c.h"
#include "fuzz.h"
#include "grpc/call.h"

#define GREETING NGHTTP2_CLIENT_MAGIC "\0\0\0\4\0\0\0\0\0" /* and an empty SETTINGS frame */
#define PIECE_BYTES 96

static void serve_same(struct grpc_call *call, const void *request, void *context)
{
    (void)context;
    grpc_call_reply(call, request);
}

static void note_cancel(const struct grpc_status *why, void *open_calls)
{
    CHECK(why->code != GRPC_OK && --*(int *)open_calls >= 0);
}

static void serve_hold(struct grpc_call *call, const void *request, void *open_calls)
{
    (void)request;
    ++*(int *)open_calls;
    grpc_call_on_cancel(call, note_cancel, open_calls);
}

static const struct grpc_method methods[] = {
    {"/Same", &echo__note__descriptor, serve_same},
    {"/Hold", NULL, serve_hold},
    {0},
};

static void on_end(struct wire *wire, const char *why)
{
    calls_close((struct connection *)wire, why);
}

/* In pieces, so that calls are answered and updated between the peer's frames. */
static void try_connection(const uint8_t *bytes, size_t length)
{
    static struct event_base *base;
    base = base ? base : event_base_new();
    int ends[2], open_calls = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    AUTO_CLOSE int peer = ends[0];
    struct service service = {base, methods, &open_calls, 0};
    struct connection connection = {.service = &service};
    struct wire_role role = calls_role();
    role.on_end = on_end;
    wire_open(&connection.wire, base, ends[1], &role);

    CHECK(fd_write_all(peer, GREETING, sizeof GREETING - 1, NULL) == 0);
    for (size_t sent = 0; sent < length && connection.wire.session; sent += PIECE_BYTES) {
        CHECK(fd_write_all(peer, bytes + sent, MIN(length - sent, PIECE_BYTES), NULL) == 0);
        event_base_loop(base, EVLOOP_NONBLOCK);
        CHECK(calls_update(&connection, "/Hold", NULL) == (size_t)open_calls);
        char answer[4096];
        while (read(peer, answer, sizeof answer) > 0)
            continue;
    }
    fd_close(&peer);
    while (connection.wire.session)
        event_base_loop(base, EVLOOP_ONCE);
    CHECK(open_calls == 0 && service.arriving_bytes == 0 && LIST_EMPTY(&connection.calls));
}

static void try_message(const uint8_t *bytes, size_t length)
{
    struct evbuffer *in = evbuffer_new(), *out = evbuffer_new();
    evbuffer_add(in, bytes, length);
    AUTO_MESSAGE ProtobufCMessage *message = NULL, *again = NULL;
    struct grpc_status status = {GRPC_OK, ""};
    int found = grpc_message_read(in, &echo__note__descriptor, &message, &status);
    CHECK((found > 0) == (message != NULL) && (found < 0) == (status.code != GRPC_OK));
    CHECK(found != 0 || evbuffer_get_length(in) == length);
    if (message) {
        CHECK(grpc_message_write(out, message, &status) == 0);
        CHECK(grpc_message_read(out, &echo__note__descriptor, &again, &status) == 1);
        CHECK(((Echo__Note *)again)->number == ((Echo__Note *)message)->number);
        CHECK(evbuffer_get_length(out) == 0);
    }
    evbuffer_free(in);
    evbuffer_free(out);
}

static void try_headers(const char *text)
{
    AUTO_FREE char *encoded = grpc_text_encode(text), *decoded = grpc_text_decode(encoded);
    check_same(decoded, text);
    CHECK(nghttp2_check_header_value((const uint8_t *)encoded, strlen(encoded)));
    AUTO_FREE char *taken = grpc_text_decode(text);
    CHECK(strlen(taken) <= strlen(text));
    CHECK(grpc_code_parse(text) <= GRPC_UNAUTHENTICATED);
    CHECK(grpc_timeout_parse_ms(text) >= UNKNOWN);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_FREE char *text = fuzz_string(bytes, length);
    try_connection(bytes, length);
    try_message(bytes, length);
    try_headers(text);
    return 0;
}
