#include "http/long_reply.h"

#include <event2/bufferevent.h>

#include "http/reply.h"

static struct evhttp_connection *connection_of(const struct long_reply *reply)
{
    return evhttp_request_get_connection(reply->request);
}

static void on_close(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    struct long_reply *reply = context;
    /* libevent leaves an unfinished request to its handler, detached. This frees it. */
    if (!connection_of(reply))
        evhttp_send_reply_end(reply->request);
    reply->on_gone(reply);
}

void long_reply_open(struct long_reply *reply)
{
    evhttp_connection_set_closecb(connection_of(reply), on_close, reply);
}

void long_reply_begin(struct long_reply *reply, int status, const char *type)
{
    http_reply_header(reply->request, "Content-Type", type);
    evhttp_send_reply_start(reply->request, status, NULL);
    reply->has_begun = true;
}

static void on_written(struct evhttp_connection *connection, void *context)
{
    (void)connection;
    struct long_reply *reply = context;
    reply->on_drained(reply);
}

void long_reply_send(struct long_reply *reply, struct evbuffer *piece)
{
    evhttp_send_reply_chunk_with_cb(reply->request, piece, on_written, reply);
}

size_t long_reply_unsent_bytes(const struct long_reply *reply)
{
    return evbuffer_get_length(
        bufferevent_get_output(evhttp_connection_get_bufferevent(connection_of(reply))));
}

void long_reply_end(struct long_reply *reply)
{
    evhttp_connection_set_closecb(connection_of(reply), NULL, NULL);
    if (reply->has_begun)
        evhttp_send_reply_end(reply->request);
}

void long_reply_abort(struct long_reply *reply)
{
    evhttp_connection_set_closecb(connection_of(reply), NULL, NULL);
    if (reply->has_begun)
        evhttp_connection_free(connection_of(reply));
}
