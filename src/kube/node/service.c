#include "kube/node/service.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/prometheus.h"
#include "http/reply.h"
#include "http/server.h"
#include "kube/common/object.h"
#include "kube/device/cap_files.h"
#include "kube/device/pod_resources.h"
#include "kube/dra/driver.h"
#include "kube/node/endpoint.h"
#include "kube/node/labeller.h"
#include "kube/node/overrun.h"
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
    struct kube_writer *writer;
    struct kube_dra_driver *dra;
    struct http_server *http;
    struct kube_overruns overruns;
    bool published;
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
        kube_reporter_update(service->reporter, service->plugin.state.cards.node,
                             &service->plugin.state.list, kubelet_listens(service));
}

/* A node with no card of NVIDIA's needs no driver, and a simulated one has whatever its file says.
 */
static bool lacks_driver(const struct service *service)
{
    const struct node *node = service->plugin.state.cards.node;
    if (node->driver_state == DRIVER_ABSENT)
        return node->simulated || node->gpu_count || probe_sees_nvidia(service->probe);
    return node->driver_state != DRIVER_OK && node->driver_state != DRIVER_RELEASED;
}

/* So that `kubectl describe node` says why a card is out, and when it is back. */
static void announce(struct service *service, const struct strings *changes)
{
    const struct node *node = service->plugin.state.cards.node;
    for (size_t i = 0; service->writer && i < changes->count; i++) {
        bool good = strstr(changes->items[i], " is healthy") != NULL;
        if (good ? service->published : node->gpu_count || lacks_driver(service))
            kube_writer_event(service->writer,
                              &(struct kube_event){service->program->options->node_name, NULL,
                                                   !good, good ? "GPUAvailable" : "GPUUnavailable",
                                                   changes->items[i]});
    }
}

static void publish(struct service *service)
{
    AUTO_STRINGS struct strings changes = {0}, resources = {0};
    kube_device_state_update(&service->plugin.state, &changes);
    announce(service, &changes);
    service->published = true;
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
    if (service->dra)
        kube_dra_driver_update(service->dra);
    if (service->program->options->measure_memory)
        kube_overruns_update(&service->overruns, &service->plugin.state, service->writer);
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

static void scan(void *context)
{
    const struct service *service = context;
    bool measures = service->program->options->measure_memory;
    probe_read(service->probe,
               (struct scan_needs){.processes = measures ? PROCESSES_ROUTINE : PROCESSES_NONE});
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
    const char *obstacle = NULL;
    if (!service->published)
        obstacle = "the cards, or the kubelet's use of them, are not yet known";
    else if (lacks_driver(service))
        obstacle = service->plugin.state.cards.node->driver_problem;
    else if (!kubelet_listens(service))
        obstacle = "the kubelet is not listening";
    else if (service->dra)
        obstacle = kube_dra_driver_obstacle(service->dra);
    http_reply_readiness(request, obstacle);
}

static void serve_metrics(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    const struct service *service = context;
    const struct kube_plugin *plugin = &service->plugin;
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
    if (service->dra)
        kube_dra_driver_add_metrics(service->dra, &page);
    if (service->program->options->measure_memory)
        kube_overruns_add_metrics(&service->overruns, &page);
    http_reply_text(request, HTTP_OK, text_get(&page));
}

static const struct http_route routes[] = {
    {"/healthz", false, http_serve_health},
    {"/readyz", false, serve_readiness},
    {"/metrics", false, serve_metrics},
    {0},
};

static int open_enforcement(const struct kube_program *program, struct error *err)
{
    const struct kube_config *config = &program->config->kubernetes;
    if (!kube_device_list_may_share(config) && !kube_config_has_rule(config, KUBE_USE_DRA_SHARED))
        return 0;
    if (program->config->shares.level == SHARE_STOP && !program->options->measure_memory)
        log_notice("shares are not enforced: shares.enforce is stop, which needs --measure-memory");
    return program->config->shares.level == SHARE_CAP ? kube_cap_files_install(program, err) : 0;
}

static int open_api(struct service *service, struct error *err)
{
    struct kube_program *program = service->program;
    const struct kube_options *options = program->options;
    struct kube_plugin *plugin = &service->plugin;
    bool shares = kube_device_list_may_share(&program->config->kubernetes);
    bool dra = kube_dra_driver_is_needed(&plugin->state);
    if (!shares && !dra && !options->measure_memory && !options->label_node)
        return 0;
    if (!options->node_name)
        return error_set(err, ERROR_INVALID,
                         "shared cards, DRA and --measure-memory need --node-name or NODE_NAME");
    plugin->api = kube_api_new(program->base, options->kubeconfig, err);
    if (!plugin->api)
        return -1;
    service->writer = kube_writer_new(program->base, plugin->api);
    service->reporter = kube_reporter_new(program, plugin->api);
    plugin->pod_watch = kube_pod_watch_new(&plugin->state, plugin->api, service->writer);
    service->dra = dra ? kube_dra_driver_new(&plugin->state, plugin->api, err) : NULL;
    return dra && !service->dra ? -1 : 0;
}

static int service_open(struct service *service, struct error *err)
{
    struct kube_program *program = service->program;
    const struct kube_options *options = program->options;
    if (kube_device_state_open(&service->plugin.state, program, err) < 0 ||
        kube_device_list_check(options, &program->config->kubernetes, err) < 0 ||
        open_enforcement(program, err) < 0 || open_api(service, err) < 0)
        return -1;
    if (options->label_node || options->output_file)
        service->labeller = kube_labeller_new(program, service->plugin.api);
    if (!options->metrics_address)
        return 0;
    struct http_plan plan = {.title = "metrics",
                             .address = options->metrics_address,
                             .routes = routes,
                             .context = service};
    service->http = http_server_new(program->base, &plan, err);
    return service->http ? 0 : -1;
}

/* The claims must outlast any pod that still has a card, or a gpulotd would grant it again. */
static bool is_uninstalled(const struct service *service)
{
    if (!service->plugin.api || !service->published || service->program->reload)
        return false;
    AUTO_FREE char *path =
        xasprintf("/api/v1/nodes/%s/status", service->program->options->node_name);
    AUTO_JSON json_t *node = kube_call_wait(service->plugin.api, "GET", path, NULL, NULL);
    if (!*kube_annotation(node, KUBE_UNINSTALL_KEY))
        return false;
    if (!kube_device_state_is_in_use(&service->plugin.state))
        return true;
    log_notice("pods still have cards, so the claims stay; run `gpulot-kube withdraw` when they "
               "have ended");
    return false;
}

static void service_close(struct service *service)
{
    drain_watch_free(service->drain);
    probe_free(service->probe);
    event_free(service->timer);
    grpc_client_cancel(service->asking);
    http_server_free(service->http);
    kube_labeller_free(service->labeller);
    /* Free the reporter first, so that pods already bound are served while it signs off. */
    kube_reporter_free(TAKE(service->reporter));
    for (size_t i = 0; i < service->endpoint_count; i++)
        kube_endpoint_free(service->endpoints[i]);
    free(service->endpoints);
    strings_clear(&service->resources);
    kube_dra_driver_free(service->dra);
    kube_pod_watch_free(service->plugin.pod_watch);
    kube_writer_free(service->writer);
    bool erase = is_uninstalled(service);
    kube_api_free(service->plugin.api);
    kube_device_state_clear(&service->plugin.state);
    kube_container_uses_clear(&service->overruns.uses);
    free(service->pod_resources_fault);
    struct error err = {0};
    if (erase && kube_device_state_erase(service->program, &err) < 0)
        log_notice("%s", err.text);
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
