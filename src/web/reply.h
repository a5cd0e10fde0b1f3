/* reply.h - the API's errors, and the bytes that wait for clients to read them. */
#pragma once
#include <event2/buffer.h>

#include "base/error.h"
#include "http/reply.h"

#define HTTP_PARTIAL_CONTENT 206
#define HTTP_UNAUTHORIZED 401
#define HTTP_RANGE_NOT_SATISFIABLE 416

/* {"error", "kind"}, with the status that suits its kind. */
void reply_error(struct evhttp_request *request, const struct error *err);
void reply_error_as(struct evhttp_request *request, int status, const struct error *err);

/* A busy server's error. `what` is what it has too many of. */
void reply_too_many(struct evhttp_request *request, const char *what);

/* A reply's body, of which there is one copy however many clients are sent it. */
struct content {
    size_t references, length;
    char bytes[]; /* and a NUL */
};

/* Fails with ERROR_BUSY while slow clients keep too much other content in memory. */
struct content *content_new(const void *bytes, size_t length, struct error *err);

/* Accepts NULL. */
void content_release(struct content *content);

static inline void content_cleanup(struct content **content)
{
    content_release(*content);
}
#define AUTO_CONTENT AUTO(content_cleanup)

/* Adds it from `offset` on. The buffer has a reference until those bytes have been sent. */
void content_add_to(struct content *content, size_t offset, struct evbuffer *buffer);
