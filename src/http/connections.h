/* connections.h - limits the number of a server's connections, and how long a client may stall.
 *
 * libevent 2.1 can do neither: its timeouts start again with every byte. */
#pragma once
#include <event2/event.h>
#include <event2/http.h>
#include <stdint.h>

struct http_connections *http_connections_new(struct event_base *base, size_t most,
                                              int64_t timeout_ms);

/* Hangs up on all. Accepts NULL. */
void http_connections_free(struct http_connections *connections);

/* Call with each new connection's stream. It may displace another. */
void http_connections_add(struct http_connections *connections, struct bufferevent *stream);

/* Call before a request is handled. Its client is not stalling while it waits for the reply. */
void http_connections_note_request(struct http_connections *connections,
                                   struct evhttp_request *request);
