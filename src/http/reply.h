/* reply.h - reading a request, and answering it. A reply to a client that has gone is dropped. */
#pragma once
#include <event2/http.h>

#include "base/json.h"

/* As it was sent, without the query. Never NULL. */
const char *http_request_path(struct evhttp_request *request);

/* NULL if it is absent. */
const char *http_request_header(struct evhttp_request *request, const char *name);

/* Adds a header to the reply that is to come. */
void http_reply_header(struct evhttp_request *request, const char *name, const char *value);

/* Sends the request's output buffer. */
void http_reply_buffered(struct evhttp_request *request, int status, const char *type);
void http_reply_bytes(struct evhttp_request *request, int status, const char *type,
                      const void *bytes, size_t length);

/* As plain text, of the type that Prometheus reads. */
void http_reply_text(struct evhttp_request *request, int status, const char *text);

/* Takes `body`. */
void http_reply_json(struct evhttp_request *request, int status, json_t *body);

/* For /readyz: `obstacle` is why the program is not ready, or NULL. */
void http_reply_readiness(struct evhttp_request *request, const char *obstacle);

/* The handler of /healthz. It succeeds whenever the event loop is running. */
void http_serve_health(struct evhttp_request *request, json_t *body, void *context);
