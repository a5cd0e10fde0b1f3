#include "kube/node/agent.h"
#include "base/log.h"

#include "base/alloc.h"
#include "base/prometheus.h"
#include "kube/http.h"
#include "kube/node/cap_files.h"
#include "kube/node/endpoint.h"
#include "kube/node/holdings.h"
#include "kube/node/labeller.h"
#include "kube/node/reporter.h"
#include "probe/probe.h"

#define HOLDINGS_RETRY_MS 200

struct agent {
    struct kube_program *program;
    struct kube_plugin plugin;
    struct probe *probe;
    struct event *timer;
    struct grpc_client_call *asking;
    char *holdings_fault;

    /* One that has lost all its devices stays, to say so. */
    struct strings resources;
    struct kube_endpoint **endpoints;
    size_t endpoint_count;

    struct kube_reporter *reporter; /* each of these is NULL unless the settings call for it */
    struct kube_labeller *labeller;
    struct kube_http *http;
};

static bool kubelet_listens(const struct agent *agent)
{
    for (size_t i = 0; i < agent->endpoint_count; i++) {
        if (!kube_endpoint_serves(agent->endpoints[i]))
            return false;
    }
    return true;
}

static void report(void *context)
{
    struct agent *agent = context;
    if (agent->reporter)
        kube_reporter_update(agent->reporter, &agent->plugin.stock.offer, kubelet_listens(agent));
}

static void publish(struct agent *agent)
{
    kube_stock_update(&agent->plugin.stock);
    AUTO_STRINGS struct strings resources = {0};
    kube_offer_resources(&agent->plugin.stock.offer, &resources);
    for (size_t i = 0; i < resources.count; i++) {
        if (strings_contain(&agent->resources, resources.items[i]))
            continue;
        strings_add(&agent->resources, resources.items[i]);
        *ARRAY_PUSH(agent->endpoints, agent->endpoint_count) =
            kube_endpoint_new(&agent->plugin, resources.items[i]);
    }
    for (size_t i = 0; i < agent->endpoint_count; i++)
        kube_endpoint_publish(agent->endpoints[i]);
    report(agent);
}

static void on_holdings(const struct grpc_status *status, const void *reply, void *context)
{
    struct agent *agent = context;
    struct kube_stock *stock = &agent->plugin.stock;
    agent->asking = NULL;
    if (status->code == GRPC_OK) {
        json_decref(stock->holdings);
        stock->holdings = kube_holdings_of(reply);
    }
    /* Its rate limit is often met in a burst, and is no fault. */
    if (status->code != GRPC_RESOURCE_EXHAUSTED)
        kube_log_fault(&agent->holdings_fault, "asking the kubelet which devices are in use",
                       status->code == GRPC_OK ? NULL : status->text);
    /* Nothing is offered before that is known, unless we were given no way to ask. */
    if (!stock->holdings && kube_holdings_reachable(agent->program)) {
        kube_timer_set(agent->timer, HOLDINGS_RETRY_MS);
        return;
    }
    publish(agent);
    kube_timer_set(agent->timer, agent->program->options->health_interval_ms);
}

static void on_scan(struct node *node, void *context)
{
    struct agent *agent = context;
    struct kube_stock *stock = &agent->plugin.stock;
    bool first = node && !stock->node;
    kube_stock_read(stock, node);
    struct error err = {0};
    if ((first && kube_check_driver(agent->program->options, stock->node, &err) < 0) ||
        (agent->labeller && kube_labeller_update(agent->labeller, stock->node, &err) < 0))
        kube_program_stop(agent->program, &err);
    else
        agent->asking = kube_holdings_ask(agent->program, on_holdings, agent);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    probe_read(((struct agent *)context)->probe);
}

static void serve_readiness(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    const struct agent *agent = context;
    const char *obstacle = kubelet_listens(agent) ? NULL : "the kubelet is not listening";
    if (!agent->plugin.stock.offer.count_names)
        obstacle = "the cards, or the kubelet's use of them, are not yet known";
    kube_http_reply_readiness(request, obstacle);
}

static void serve_metrics(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    const struct kube_plugin *plugin = &((struct agent *)context)->plugin;
    AUTO_TEXT struct text page = {0};
    metric_begin(&page, "gpulot_kube_device_healthy", "Whether a card or slice is on offer.");
    for (size_t i = 0; i < plugin->stock.offer.count; i++) {
        const struct kube_unit *unit = &plugin->stock.offer.units[i];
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

static int agent_open(struct agent *agent, struct error *err)
{
    struct kube_program *program = agent->program;
    const struct kube_options *options = program->options;
    bool shares = kube_offer_may_share(&program->config->kubernetes);
    if (kube_stock_open(&agent->plugin.stock, program, err) < 0 ||
        kube_offer_check(options, &program->config->kubernetes, err) < 0)
        return -1;
    if (shares && !options->node_name)
        return error_set(err, ERROR_INVALID, "shared cards need --node-name or NODE_NAME");
    enum share_level level = shares ? program->config->shares.level : SHARE_WARN;
    if (level == SHARE_CAP && kube_cap_files_install(program, err) < 0)
        return -1;
    if (level == SHARE_STOP)
        log_notice("shares are not enforced: only gpulotd can stop a job; use shares.enforce: cap");
    if (shares || options->label_node) {
        agent->plugin.api = kube_api_new(program->base, options->kubeconfig, err);
        if (!agent->plugin.api)
            return -1;
        agent->reporter = kube_reporter_new(program, agent->plugin.api);
    }
    if (options->label_node || options->output_file)
        agent->labeller = kube_labeller_new(program, agent->plugin.api);
    if (!options->metrics_address)
        return 0;
    struct kube_http_plan plan = {.title = "metrics",
                                  .address = options->metrics_address,
                                  .routes = routes,
                                  .context = agent};
    agent->http = kube_http_new(program->base, &plan, err);
    return agent->http ? 0 : -1;
}

static void agent_close(struct agent *agent)
{
    probe_free(agent->probe);
    event_free(agent->timer);
    grpc_client_cancel(agent->asking);
    kube_http_free(agent->http);
    kube_labeller_free(agent->labeller);
    /* Pods that are already on their way are served while the scheduler is told. */
    kube_reporter_free(TAKE(agent->reporter));
    for (size_t i = 0; i < agent->endpoint_count; i++)
        kube_endpoint_free(agent->endpoints[i]);
    free(agent->endpoints);
    strings_clear(&agent->resources);
    kube_api_free(agent->plugin.api);
    kube_stock_clear(&agent->plugin.stock);
    free(agent->holdings_fault);
}

int kube_agent_run(struct kube_program *program, struct error *err)
{
    AUTO(agent_close) struct agent agent = {.program = program, .plugin.on_standing = report};
    agent.plugin.context = &agent;
    agent.timer = evtimer_new(program->base, on_timer, &agent);
    if (agent_open(&agent, err) < 0)
        return -1;
    agent.probe = probe_new(program->base, program->host, program->config->probe_deadline_s * 1000,
                            on_scan, &agent);
    probe_read(agent.probe);
    return kube_program_run(program, err);
}
