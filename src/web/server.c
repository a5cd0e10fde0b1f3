#include "web/server.h"

#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "http/server.h"
#include "web/assets.h"
#include "web/events.h"
#include "web/logs.h"
#include "web/reply.h"
#include "web/reports.h"

/* There are more connections than streams, logs and waiting requests together. */
static const struct http_limits limits = {
    .header_bytes = 16 << 10, .body_bytes = 1 << 10, .connections = 384, .timeout_ms = 30000};

struct web {
    const struct access *access;
    struct label user;
    struct backend backend;
    struct http_server *http;
    struct reports *reports;
    struct logs *logs;
    struct events *events;
};

static void add_security_headers(struct evhttp_request *request)
{
    static const char *const headers[][2] = {
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
         "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
         "require-trusted-types-for 'script'; trusted-types 'none'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
    };
    for (size_t i = 0; i < ARRAY_LEN(headers); i++)
        http_reply_header(request, headers[i][0], headers[i][1]);
}

/* Replies unless the method is the right one. */
static bool check_method(struct evhttp_request *request, bool posts)
{
    if (evhttp_request_get_command(request) == (posts ? EVHTTP_REQ_POST : EVHTTP_REQ_GET))
        return true;
    struct error err;
    error_set(&err, ERROR_INVALID, "use %s", posts ? "POST" : "GET");
    http_reply_header(request, "Allow", posts ? "POST" : "GET");
    reply_error_as(request, HTTP_BADMETHOD, &err);
    return false;
}

/* The page's files hold no secret, and a page that is loaded again has no token in its address. */
static void serve_asset(struct evhttp_request *request, const char *name)
{
    const struct asset *asset = asset_find(name);
    if (!asset) {
        struct error err;
        error_set(&err, ERROR_NOT_FOUND, "the page is at /, and the API under " API_PREFIX);
        reply_error(request, &err);
    } else if (check_method(request, false)) {
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), asset->bytes,
                               asset->length, NULL, NULL);
        http_reply_buffered(request, HTTP_OK, asset_type(asset));
    }
}

static json_t *describe_server(const struct web *web)
{
    bool is_public = web->access->is_public;
    return json_pack("{ss so sb so}", "version", GPULOT_VERSION, "host",
                     json_from_bytes(web->backend.instance->host.name), "public", is_public, "user",
                     json_from_bytes(is_public ? NULL : web->user.text));
}

/* Takes over `call`. */
static void serve_call(struct web *web, struct evhttp_request *request, struct call *call)
{
    AUTO_CALL struct call *owned = call;
    enum endpoint_kind kind = call->endpoint->kind;
    if (!check_method(request, kind == ENDPOINT_ACTION))
        return;
    if (web->access->is_public && (kind == ENDPOINT_ACTION || kind == ENDPOINT_LOG)) {
        struct error err;
        error_set(&err, ERROR_DENIED, "this server is public, so it %s",
                  kind == ENDPOINT_LOG ? "shows no log" : "changes nothing");
        reply_error(request, &err);
        return;
    }
    switch (kind) {
    case ENDPOINT_REPORT:
    case ENDPOINT_VIEW:
    case ENDPOINT_ACTION:
        reports_serve(web->reports, request, TAKE(owned));
        break;
    case ENDPOINT_LOG:
        logs_serve(web->logs, request, TAKE(owned));
        break;
    case ENDPOINT_EVENTS:
        events_serve(web->events, request, call);
        break;
    case ENDPOINT_SERVER:
        http_reply_json(request, HTTP_OK, describe_server(web));
        break;
    case ENDPOINT_DESCRIPTION:
        serve_asset(request, "openapi.json");
        break;
    }
}

static void serve_api(struct web *web, struct evhttp_request *request, const char *path)
{
    struct error err;
    AUTO_PARAMETERS struct parameters parameters = {0};
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    if (parameters_parse(&parameters, query, &err) < 0) {
        reply_error(request, &err);
        return;
    }
    if (access_check_token(web->access, http_request_header(request, "Authorization"),
                           parameters_get(&parameters, "token"), &err) < 0) {
        http_reply_header(request, "WWW-Authenticate", "Bearer");
        reply_error_as(request, HTTP_UNAUTHORIZED, &err);
        return;
    }
    struct call *call = call_new(path, &parameters, &err);
    if (call)
        serve_call(web, request, call);
    else
        reply_error(request, &err);
}

static void on_request(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    struct web *web = context;
    const char *path = http_request_path(request);
    add_security_headers(request);
    struct error err;
    if (access_check_site(web->access, http_request_header(request, "Host"),
                          http_request_header(request, "Origin"), &err) < 0)
        reply_error(request, &err);
    else if (string_starts(path, API_PREFIX))
        serve_api(web, request, path + strlen(API_PREFIX));
    else
        serve_asset(request, string_equal(path, "/") ? "index.html" : path + (*path == '/'));
}

struct web *web_new(struct event_base *base, const char *address, const struct instance *instance,
                    const struct access *access, struct error *err)
{
    struct web *web = xcalloc(1, sizeof *web);
    const struct http_plan plan = {
        .address = address, .otherwise = on_request, .context = web, .limits = limits};
    *web = (struct web){access, account_label(geteuid()),
                        .backend = {base, instance, .is_public = access->is_public},
                        .http = http_server_new(base, &plan, err)};
    if (!web->http) {
        free(web);
        return NULL;
    }
    web->reports = reports_new(&web->backend);
    web->logs = logs_new(&web->backend);
    web->events = events_new(&web->backend);
    return web;
}

void web_free(struct web *web)
{
    if (!web)
        return;
    events_free(web->events);
    logs_free(web->logs);
    reports_free(web->reports);
    http_server_free(web->http);
    free(web);
}

int web_port(const struct web *web)
{
    return http_server_port(web->http);
}
