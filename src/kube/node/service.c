#include "kube/node/service.h"
#include "base/log.h"

#include "base/alloc.h"
#include "base/prometheus.h"
#include "kube/common/http.h"
#include "kube/node/cap_files.h"
#include "kube/node/endpoint.h"
#include "kube/node/labeller.h"
#include "kube/node/pod_resources.h"
#include "kube/node/reporter.h"
#include "plugin/drain.h"
#include "probe/probe.h"

#define POD_RESOURCES_RETRY_MS 200

struct service {
    struct kube_program *program;
    struct kube_plugin plugin;
    struct probe *probe;
    struct drain_watch *drain;
    struct event *timer;
    struct grpc_client_call *asking;
    char *pod_resources_fault;

    /* A resource that has lost all its devices stays, so that it can report an empty list. */
    struct strings resources;
    struct kube_endpoint **endpoints;
    size_t endpoint_count;

    struct kube_reporter *reporter; /* each of these is NULL unless the settings call for it */
    struct kube_labeller *labeller;
    struct kube_http *http;
};

static bool kubelet_listens(const struct service *service)
{
    for (size_t i = 0; i < service->endpoint_count; i++) {
        if (!kube_endpoint_serves(service->endpoints[i]))
            return false;
    }
    return true;
}

static void report(void *context)
{
    struct service *service = context;
    if (service->reporter)
        kube_reporter_update(service->reporter, &service->plugin.state.list,
                             kubelet_listens(service));
}

static void publish(struct service *service)
{
    kube_device_state_update(&service->plugin.state);
    AUTO_STRINGS struct strings resources = {0};
    kube_device_list_resources(&service->plugin.state.list, &resources);
    for (size_t i = 0; i < resources.count; i++) {
        if (strings_contain(&service->resources, resources.items[i]))
            continue;
        strings_add(&service->resources, resources.items[i]);
        *ARRAY_PUSH(service->endpoints, service->endpoint_count) =
            kube_endpoint_new(&service->plugin, resources.items[i]);
    }
    for (size_t i = 0; i < service->endpoint_count; i++)
        kube_endpoint_publish(service->endpoints[i]);
    report(service);
}

static void on_pod_resources(const struct grpc_status *status, const void *reply, void *context)
{
    struct service *service = context;
    struct kube_device_state *state = &service->plugin.state;
    service->asking = NULL;
    if (status->code == GRPC_OK) {
        json_decref(state->pod_resources);
        state->pod_resources = kube_pod_resources_of(reply);
    }
    /* Bursts often hit the kubelet's rate limit, which is not worth logging. */
    if (status->code != GRPC_RESOURCE_EXHAUSTED)
        kube_log_fault(&service->pod_resources_fault, "asking the kubelet which devices are in use",
                       status->code == GRPC_OK ? NULL : status->text);
    /* Offer nothing until we know which devices are in use, unless we cannot ask the kubelet. */
    if (!state->pod_resources && kube_pod_resources_reachable(service->program)) {
        kube_timer_set(service->timer, POD_RESOURCES_RETRY_MS);
        return;
    }
    publish(service);
    kube_timer_set(service->timer, service->program->options->health_interval_ms);
}

static void on_scan(struct node *node, void *context)
{
    struct service *service = context;
    struct kube_device_state *state = &service->plugin.state;
    bool first = node && !state->cards.node;
    plugin_cards_update(&state->cards, node);
    struct error err = {0};
    if ((first && kube_check_driver(service->program->options, state->cards.node, &err) < 0) ||
        (service->labeller && state->cards.node->driver_state != DRIVER_RELEASED &&
         kube_labeller_update(service->labeller, state->cards.node, &err) < 0))
        kube_program_stop(service->program, &err);
    else if (!service->asking)
        service->asking = kube_pod_resources_ask(service->program, on_pod_resources, service);
}

static void scan(void *service)
{
    probe_read(((struct service *)service)->probe, (struct scan_needs){0});
}

static void on_timer(evutil_socket_t fd, short events, void *service)
{
    (void)fd, (void)events;
    scan(service);
}

static void serve_readiness(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    const struct service *service = context;
    const char *obstacle = kubelet_listens(service) ? NULL : "the kubelet is not listening";
    if (!service->plugin.state.list.count_names)
        obstacle = "the cards, or the kubelet's use of them, are not yet known";
    kube_http_reply_readiness(request, obstacle);
}

static void serve_metrics(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    const struct kube_plugin *plugin = &((struct service *)context)->plugin;
    AUTO_TEXT struct text page = {0};
    metric_begin(&page, "gpulot_kube_device_healthy", "Whether a card or slice is on offer.");
    for (size_t i = 0; i < plugin->state.list.count; i++) {
        const struct kube_unit *unit = &plugin->state.list.units[i];
        metric_add(&page, "gpulot_kube_device_healthy", !*unit->fault, "uuid", unit->uuid, "model",
                   unit->name, "use", kube_use_name(unit->use), NULL);
    }
    metric_single(&page, "gpulot_kube_registrations_total", "Registrations with the kubelet.",
                  (double)plugin->tally.registrations);
    metric_single(&page, "gpulot_kube_allocations_total", "Containers given devices.",
                  (double)plugin->tally.allocations);
    metric_single(&page, "gpulot_kube_refusals_total", "Containers refused.",
                  (double)plugin->tally.refusals);
    kube_http_reply_text(request, HTTP_OK, text_get(&page));
}

static const struct kube_route routes[] = {
    {"/healthz", false, kube_http_serve_health},
    {"/readyz", false, serve_readiness},
    {"/metrics", false, serve_metrics},
    {0},
};

static int service_open(struct service *service, struct error *err)
{
    struct kube_program *program = service->program;
    const struct kube_options *options = program->options;
    bool shares = kube_device_list_may_share(&program->config->kubernetes);
    if (kube_device_state_open(&service->plugin.state, program, err) < 0 ||
        kube_device_list_check(options, &program->config->kubernetes, err) < 0)
        return -1;
    if (shares && !options->node_name)
        return error_set(err, ERROR_INVALID, "shared cards need --node-name or NODE_NAME");
    enum share_level level = shares ? program->config->shares.level : SHARE_WARN;
    if (level == SHARE_CAP && kube_cap_files_install(program, err) < 0)
        return -1;
    if (level == SHARE_STOP)
        log_notice("shares are not enforced: only gpulotd can stop a job; use shares.enforce: cap");
    if (shares || options->label_node) {
        service->plugin.api = kube_api_new(program->base, options->kubeconfig, err);
        if (!service->plugin.api)
            return -1;
        service->reporter = kube_reporter_new(program, service->plugin.api);
    }
    if (options->label_node || options->output_file)
        service->labeller = kube_labeller_new(program, service->plugin.api);
    if (!options->metrics_address)
        return 0;
    struct kube_http_plan plan = {.title = "metrics",
                                  .address = options->metrics_address,
                                  .routes = routes,
                                  .context = service};
    service->http = kube_http_new(program->base, &plan, err);
    return service->http ? 0 : -1;
}

static void service_close(struct service *service)
{
    drain_watch_free(service->drain);
    probe_free(service->probe);
    event_free(service->timer);
    grpc_client_cancel(service->asking);
    kube_http_free(service->http);
    kube_labeller_free(service->labeller);
    /* Free the reporter first, so that pods already bound are served while it signs off. */
    kube_reporter_free(TAKE(service->reporter));
    for (size_t i = 0; i < service->endpoint_count; i++)
        kube_endpoint_free(service->endpoints[i]);
    free(service->endpoints);
    strings_clear(&service->resources);
    kube_api_free(service->plugin.api);
    kube_device_state_clear(&service->plugin.state);
    free(service->pod_resources_fault);
}

int kube_node_run(struct kube_program *program, struct error *err)
{
    AUTO(service_close)
    struct service service = {.program = program, .plugin.on_listening = report};
    service.plugin.context = &service;
    service.timer = evtimer_new(program->base, on_timer, &service);
    if (service_open(&service, err) < 0)
        return -1;
    service.probe = probe_new(program->base, program->host,
                              program->config->probe_deadline_s * 1000, on_scan, &service);
    service.drain = drain_watch_new(program->base, service.plugin.state.cards.health, service.probe,
                                    scan, &service, err);
    if (!service.drain)
        return -1;
    scan(&service);
    return kube_program_run(program, err);
}
