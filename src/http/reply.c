#include "http/reply.h"

#include <event2/buffer.h>

#include "base/alloc.h"
#include "base/prometheus.h"
#include "base/text.h"

const char *http_request_path(struct evhttp_request *request)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = uri ? evhttp_uri_get_path(uri) : NULL;
    return path ? path : "";
}

const char *http_request_header(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name);
}

void http_reply_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

void http_reply_buffered(struct evhttp_request *request, int status, const char *type)
{
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    enum evhttp_cmd_type method = evhttp_request_get_command(request);
    /* libevent would send the body with no length, and the client take it for the next reply. */
    if (method == EVHTTP_REQ_HEAD)
        evbuffer_drain(body, evbuffer_get_length(body));
    /* Nor does it read a body that comes with these, which would pass for the next request. */
    if (method != EVHTTP_REQ_GET && method != EVHTTP_REQ_POST)
        http_reply_header(request, "Connection", "close");
    http_reply_header(request, "Content-Type", type);
    evhttp_send_reply(request, status, NULL, NULL);
}

void http_reply_bytes(struct evhttp_request *request, int status, const char *type,
                      const void *bytes, size_t length)
{
    if (length)
        evbuffer_add(evhttp_request_get_output_buffer(request), bytes, length);
    http_reply_buffered(request, status, type);
}

void http_reply_text(struct evhttp_request *request, int status, const char *text)
{
    http_reply_bytes(request, status, METRICS_CONTENT_TYPE, text, strlen(text));
}

void http_reply_json(struct evhttp_request *request, int status, json_t *body)
{
    AUTO_FREE char *text = json_compact(body);
    json_decref(body);
    http_reply_bytes(request, status, "application/json", text, strlen(text));
}

void http_reply_readiness(struct evhttp_request *request, const char *obstacle)
{
    http_reply_text(request, obstacle ? HTTP_SERVUNAVAIL : HTTP_OK, obstacle ? obstacle : "ok");
}

void http_serve_health(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body, (void)context;
    http_reply_readiness(request, NULL);
}
