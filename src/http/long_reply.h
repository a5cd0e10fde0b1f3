/* long_reply.h - a reply that is sent in pieces, at the pace at which its client reads. */
#pragma once
#include <event2/buffer.h>
#include <event2/http.h>
#include <stdbool.h>

struct long_reply;
typedef void long_reply_fn(struct long_reply *reply);

/* Its owner has this as a field, fills the first three, and calls long_reply_open. */
struct long_reply {
    struct evhttp_request *request;
    long_reply_fn *on_drained; /* all that was sent has left */
    long_reply_fn *on_gone;    /* the client has gone, and the reply is over */
    bool has_begun;
};

void long_reply_open(struct long_reply *reply);

/* Sends the status and headers. Without a Content-Length among them, the reply is chunked. */
void long_reply_begin(struct long_reply *reply, int status, const char *type);

/* Takes the contents of `piece`, which must not be empty. */
void long_reply_send(struct long_reply *reply, struct evbuffer *piece);

size_t long_reply_unsent_bytes(const struct long_reply *reply);

/* After either of these there is no callback. If the reply has not begun, the request still needs
 * an ordinary one; if it has, the second hangs up, so that the client can tell that it is short. */
void long_reply_end(struct long_reply *reply);
void long_reply_abort(struct long_reply *reply);
