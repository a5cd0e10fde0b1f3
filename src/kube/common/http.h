/* http.h - serves a few routes over HTTP or HTTPS. */
#pragma once
#include <event2/http.h>

#include "base/error.h"
#include "base/json.h"

#define KUBE_HTTP_MAX_BODY_BYTES (8 << 20)

struct kube_http;

/* A table ends with a NULL path, and is all POST or all GET. Each handler replies exactly once. */
struct kube_route {
    const char *path;
    bool posts; /* it takes a JSON object by POST; otherwise it is a GET, and `body` is NULL */
    void (*handle)(struct evhttp_request *request, json_t *body, void *context);
};

struct kube_http_plan {
    const char *title;             /* names the server when its port is logged */
    const char *address;           /* [HOST]:PORT; port 0 is any that is free */
    const char *certificate, *key; /* files, read again when they change; NULL for plain HTTP */
    const struct kube_route *routes;
    void *context;
};

/* Borrows everything that `plan` points to, except the address. */
struct kube_http *kube_http_new(struct event_base *base, const struct kube_http_plan *plan,
                                struct error *err);

/* Every request must have had its reply. */
void kube_http_free(struct kube_http *http);

/* Total time spent on this route: reading bodies, handling them, and queueing immediate replies. */
double kube_http_busy_s(const struct kube_http *http, const struct kube_route *route);

/* Takes `body`. */
void kube_http_reply(struct evhttp_request *request, json_t *body);
void kube_http_reply_text(struct evhttp_request *request, int status, const char *text);

/* For /readyz: `obstacle` is why the program is not ready, or NULL. */
void kube_http_reply_readiness(struct evhttp_request *request, const char *obstacle);

/* The handler of /healthz. It succeeds whenever the event loop is running. */
void kube_http_serve_health(struct evhttp_request *request, json_t *body, void *context);
