#include "web/reply.h"

#include "api/message.h"
#include "base/alloc.h"

#define CONTENT_MOST_BYTES (12 << 20)

/* Of all content. libevent may release some after the server has been freed. */
static size_t content_bytes;

void reply_error_as(struct evhttp_request *request, int status, const struct error *err)
{
    if (status == HTTP_SERVUNAVAIL)
        http_reply_header(request, "Retry-After", "1");
    http_reply_json(request, status, error_to_json(err));
}

void reply_error(struct evhttp_request *request, const struct error *err)
{
    static const int statuses[] = {
        [ERROR_NONE] = 500,    [ERROR_INVALID] = 400, [ERROR_NOT_FOUND] = 404, [ERROR_DENIED] = 403,
        [ERROR_REFUSED] = 409, [ERROR_BUSY] = 503,    [ERROR_CLOSED] = 503,    [ERROR_SYSTEM] = 500,
    };
    reply_error_as(request, statuses[err->kind], err);
}

void reply_too_many(struct evhttp_request *request, const char *what)
{
    struct error err;
    error_set(&err, ERROR_BUSY, "the server has too many %s; try again", what);
    reply_error(request, &err);
}

struct content *content_new(const void *bytes, size_t length, struct error *err)
{
    if (content_bytes + length > CONTENT_MOST_BYTES) {
        error_set(err, ERROR_BUSY, "clients have yet to read %zu MiB of replies; try again",
                  content_bytes >> 20);
        return NULL;
    }
    struct content *content = xcalloc(1, sizeof *content + length + 1);
    content->references = 1;
    content->length = length;
    if (length)
        memcpy(content->bytes, bytes, length);
    content_bytes += length;
    return content;
}

void content_release(struct content *content)
{
    if (!content || --content->references)
        return;
    content_bytes -= content->length;
    free(content);
}

static void on_sent(const void *bytes, size_t length, void *content)
{
    (void)bytes, (void)length;
    content_release(content);
}

void content_add_to(struct content *content, size_t offset, struct evbuffer *buffer)
{
    if (offset >= content->length)
        return;
    content->references++;
    if (evbuffer_add_reference(buffer, content->bytes + offset, content->length - offset, on_sent,
                               content) < 0)
        abort(); /* it fails only for want of memory */
}
