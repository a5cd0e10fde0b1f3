#include "kube/scheduler/service.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/prometheus.h"
#include "http/tls.h"
#include "kube/api/lease.h"
#include "kube/scheduler/extender.h"
#include "kube/scheduler/gauges.h"
#include "kube/webhook/mutate.h"

#define NOT_LISTED "gpulot is still reading the cluster's nodes and pods"
#define BUSY "gpulot_kube_extender_seconds_total"

enum { SERVER_EXTENDER, SERVER_WEBHOOK, SERVER_METRICS, SERVER_COUNT };

struct service {
    struct kube_program *program;
    struct kube_api *api;
    struct kube_lease *lease;
    struct kube_extender *extender; /* NULL between terms */
    struct kube_counts counts;
    struct http_server *servers[SERVER_COUNT];
    struct http_transport *tls; /* of the webhook */
};

static void on_term(bool leading, void *context)
{
    struct service *service = context;
    kube_extender_free(TAKE(service->extender));
    if (leading)
        service->extender = kube_extender_new(service->program, service->api, &service->counts);
}

/* Why filter, prioritize and bind cannot be served, or NULL. */
static const char *obstacle_of(const struct service *service)
{
    if (!kube_lease_held(service->lease))
        return "this copy of gpulot does not hold the Lease";
    return kube_extender_cache(service->extender) ? NULL : NOT_LISTED;
}

static void serve_filter(struct evhttp_request *request, json_t *body, void *context)
{
    struct service *service = context;
    const char *obstacle = obstacle_of(service);
    http_reply_json(request, HTTP_OK,
                    obstacle ? kube_extender_error(obstacle)
                             : kube_extender_filter(service->extender, body));
}

static void serve_prioritize(struct evhttp_request *request, json_t *body, void *context)
{
    struct service *service = context;
    http_reply_json(request, HTTP_OK,
                    obstacle_of(service) ? json_array()
                                         : kube_extender_prioritize(service->extender, body));
}

static void serve_bind(struct evhttp_request *request, json_t *body, void *context)
{
    struct service *service = context;
    const char *obstacle = obstacle_of(service);
    if (obstacle)
        http_reply_json(request, HTTP_OK, kube_extender_error(obstacle));
    else
        kube_extender_bind(service->extender, body, request);
}

static const struct http_route extender_routes[] = {
    {"/filter", true, serve_filter},
    {"/prioritize", true, serve_prioritize},
    {"/bind", true, serve_bind},
    {0},
};

static void serve_review(struct evhttp_request *request, json_t *body, void *context)
{
    const struct service *service = context;
    http_reply_json(request, HTTP_OK,
                    kube_webhook_mutate(body, &service->program->config->kubernetes));
}

/* A replica that is not the leader is ready, to take over. */
static void serve_readiness(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    const struct service *service = context;
    bool listing = service->extender && !kube_extender_cache(service->extender);
    http_reply_readiness(request, listing ? NOT_LISTED : NULL);
}

static void serve_metrics(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    const struct service *service = context;
    bool serving = !obstacle_of(service);
    AUTO_TEXT struct text page = {0};
    metric_single(&page, "gpulot_kube_scheduler_serving",
                  "Whether this copy holds the Lease and has its accounts.", serving);
    metric_single(&page, "gpulot_kube_binds_total", "Pods bound.", (double)service->counts.binds);
    metric_single(&page, "gpulot_kube_failed_binds_total", "Binds that failed.",
                  (double)service->counts.failed_binds);
    metric_single(&page, "gpulot_kube_preemptions_total",
                  "Pods evicted for one of higher priority.", (double)service->counts.evictions);
    metric_begin(&page, BUSY, "Time spent on kube-scheduler's calls.");
    for (const struct http_route *route = extender_routes; route->path; route++)
        metric_add(&page, BUSY, http_server_busy_s(service->servers[SERVER_EXTENDER], route),
                   "verb", route->path + 1, NULL);
    if (serving)
        kube_gauges_add(&page, kube_extender_cache(service->extender), clock_steady_ms());
    http_reply_text(request, HTTP_OK, text_get(&page));
}

static const struct http_route webhook_routes[] = {{"/mutate", true, serve_review}, {0}};

static const struct http_route metrics_routes[] = {
    {"/healthz", false, http_serve_health},
    {"/readyz", false, serve_readiness},
    {"/metrics", false, serve_metrics},
    {0},
};

static int listen_all(struct service *service, struct error *err)
{
    const struct kube_options *options = service->program->options;
    if (options->webhook_address) {
        service->tls = http_tls_new(options->tls_certificate, options->tls_key, err);
        if (!service->tls)
            return error_wrap(err, "the webhook");
    }
    /* Whoever can call bind can place any pod, so listen on loopback only. */
    AUTO_FREE char *loopback = xasprintf("127.0.0.1:%d", (int)options->extender_port);
    const struct http_plan plans[SERVER_COUNT] = {
        {"the extender", loopback, NULL, extender_routes, .context = service},
        {"the webhook", options->webhook_address, service->tls, webhook_routes, .context = service},
        {"metrics", options->metrics_address, NULL, metrics_routes, .context = service},
    };
    for (size_t i = 0; i < ARRAY_LEN(plans); i++) {
        if (!plans[i].address)
            continue;
        service->servers[i] = http_server_new(service->program->base, &plans[i], err);
        if (!service->servers[i])
            return -1;
    }
    return 0;
}

static void service_close(struct service *service)
{
    kube_extender_free(service->extender);
    for (size_t i = 0; i < SERVER_COUNT; i++)
        http_server_free(service->servers[i]);
    http_tls_free(service->tls);
    kube_lease_free(service->lease);
    kube_api_free(service->api);
}

int kube_scheduler_run(struct kube_program *program, struct error *err)
{
    AUTO(service_close)
    struct service service = {
        .program = program, .api = kube_api_new(program->base, program->options->kubeconfig, err)};
    if (!service.api || listen_all(&service, err) < 0)
        return -1;
    service.lease = kube_lease_new(program, service.api, on_term, &service);
    return kube_program_run(program, err);
}
