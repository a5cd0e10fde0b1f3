#include "kube/webhook/service.h"

#include "base/prometheus.h"
#include "http/tls.h"
#include "kube/webhook/mutate.h"
#include "kube/webhook/validate.h"

struct service {
    struct kube_program *program;
    struct kube_api *api;
    struct kube_card_sizes *sizes;
    struct kube_validator *validator;
    struct http_transport *tls;
    struct http_server *webhook, *metrics;
    int64_t validations;
};

static void serve_mutate(struct evhttp_request *request, json_t *body, void *context)
{
    const struct service *service = context;
    http_reply_json(request, HTTP_OK,
                    kube_webhook_mutate(body, &service->program->config->kubernetes));
}

static void serve_validate(struct evhttp_request *request, json_t *body, void *context)
{
    struct service *service = context;
    service->validations++;
    kube_validator_review(service->validator, request, body);
}

static void serve_readiness(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    bool listed = kube_card_sizes_are_listed(((struct service *)context)->sizes);
    http_reply_readiness(request, listed ? NULL : "gpulot is still reading the cluster's nodes");
}

static void serve_metrics(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    AUTO_TEXT struct text page = {0};
    metric_single(&page, "gpulot_kube_validations_total", "Pods with shares that were checked.",
                  (double)((struct service *)context)->validations);
    http_reply_text(request, HTTP_OK, text_get(&page));
}

static const struct http_route webhook_routes[] = {
    {"/mutate", true, serve_mutate},
    {"/validate", true, serve_validate},
    {0},
};

static const struct http_route metrics_routes[] = {
    {"/healthz", false, http_serve_health},
    {"/readyz", false, serve_readiness},
    {"/metrics", false, serve_metrics},
    {0},
};

static int listen_all(struct service *service, struct error *err)
{
    const struct kube_options *options = service->program->options;
    service->tls = http_tls_new(options->tls_certificate, options->tls_key, err);
    if (!service->tls)
        return error_wrap(err, "the webhook");
    struct http_plan webhook = {"the webhook", options->webhook_address, service->tls,
                                webhook_routes, .context = service};
    struct http_plan metrics = {"metrics", options->metrics_address, NULL, metrics_routes,
                                .context = service};
    service->webhook = http_server_new(service->program->base, &webhook, err);
    if (!service->webhook || !metrics.address)
        return service->webhook ? 0 : -1;
    service->metrics = http_server_new(service->program->base, &metrics, err);
    return service->metrics ? 0 : -1;
}

static void service_close(struct service *service)
{
    kube_validator_free(service->validator);
    http_server_free(service->webhook);
    http_server_free(service->metrics);
    http_tls_free(service->tls);
    kube_card_sizes_free(service->sizes);
    kube_api_free(service->api);
}

int kube_webhook_run(struct kube_program *program, struct error *err)
{
    AUTO(service_close)
    struct service service = {
        .program = program, .api = kube_api_new(program->base, program->options->kubeconfig, err)};
    if (!service.api || listen_all(&service, err) < 0)
        return -1;
    service.sizes = kube_card_sizes_new(program->base, service.api);
    service.validator = kube_validator_new(program, service.api, service.sizes);
    return kube_program_run(program, err);
}
