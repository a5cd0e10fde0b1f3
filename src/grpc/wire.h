/* wire.h - one HTTP/2 connection on a Unix socket, for both the server and the client. */
#pragma once
#include <event2/event.h>
#include <nghttp2/nghttp2.h>
#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"

#define WIRE_MAX_STREAMS 128

struct wire;

/* nghttp2's callbacks get the wire as their user data. None of them may close it. */
struct wire_role {
    bool serves;
    nghttp2_on_begin_headers_callback on_begin_headers;
    nghttp2_on_header_callback on_header;
    nghttp2_on_data_chunk_recv_callback on_data;
    nghttp2_on_frame_recv_callback on_frame;
    nghttp2_on_frame_send_callback on_frame_sent;
    nghttp2_on_stream_close_callback on_stream_close;

    /* The peer has gone or broken the protocol. Called once, and may close the wire. */
    void (*on_end)(struct wire *wire, const char *why);
};

/* Must be the first field of its owner, which the callbacks find by a cast. */
struct wire {
    const struct wire_role *role;
    nghttp2_session *session;
    struct event *readable, *writable;
    int fd;
    bool blocked; /* the socket would take no more */
};

/* Takes over `fd`, which is connected and does not block. */
void wire_open(struct wire *wire, struct event_base *base, int fd, const struct wire_role *role);

/* Sends, from the event loop, whatever has been submitted to the session. */
void wire_wake(struct wire *wire);

/* Sends what the socket takes at once, and waits up to `most_ms` for the peer to hang up. A peer
 * that finds the socket closed when it writes may drop a reply that it has yet to read. Not from
 * inside a callback of nghttp2's. */
void wire_finish(struct wire *wire, int most_ms);

/* Makes no callback. Does nothing to a wire that is zero or already closed. */
void wire_close(struct wire *wire);

/* A socket that does not block, and the address of `path`. */
MUST_USE int wire_socket(const char *path, struct sockaddr_un *address, struct error *err);

/* Borrows both strings; nghttp2 copies them when the header is submitted. */
nghttp2_nv wire_header(const char *name, const char *value);

/* Starts a timer that was made with evtimer_new. */
void wire_set_timer(struct event *timer, int64_t delay_ms);
