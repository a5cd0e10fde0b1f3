#include "metrics/exporter.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/prometheus.h"
#include "http/reply.h"
#include "http/server.h"
#include "metrics/page.h"

struct exporter {
    const struct agent *agent;
    const struct hook *hook;
    struct http_server *http; /* NULL unless it listens */
    char *wanted;             /* the address and port of the settings, or NULL */
    char *url, *problem;
    struct text page; /* until the next tick, so that a flood of scrapes costs little */
};

static void on_scrape(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body;
    struct exporter *exporter = context;
    if (!exporter->page.length)
        metrics_write(exporter->agent, exporter->hook, &exporter->page);
    http_reply_header(request, "Connection", "close");
    http_reply_bytes(request, HTTP_OK, METRICS_CONTENT_TYPE, exporter->page.data,
                     exporter->page.length);
}

static void on_other_path(struct evhttp_request *request, json_t *body, void *context)
{
    (void)body, (void)context;
    evhttp_send_error(request, HTTP_NOTFOUND, "Not Found: the metrics are at /metrics");
}

static int start(struct exporter *exporter, const struct monitoring_config *config,
                 struct error *err)
{
    static const struct http_route routes[] = {{"/metrics", false, on_scrape}, {0}};
    const struct http_plan plan = {
        .address = exporter->wanted,
        .routes = routes,
        .otherwise = on_other_path,
        .context = exporter,
        .limits = {.header_bytes = 8192, .connections = 32, .timeout_ms = 30000},
    };
    exporter->http = http_server_new(exporter->agent->setup.events, &plan, err);
    if (!exporter->http)
        return -1;
    AUTO_FREE char *authority =
        http_authority(config->metrics_address, http_server_port(exporter->http));
    exporter->url = xasprintf("http://%s/metrics", authority);
    return 0;
}

static void stop(struct exporter *exporter)
{
    http_server_free(TAKE(exporter->http));
    free(TAKE(exporter->wanted));
    free(TAKE(exporter->url));
    free(TAKE(exporter->problem));
}

static void follow_settings(struct exporter *exporter)
{
    const struct monitoring_config *config = &exporter->agent->node->config->monitoring;
    AUTO_FREE char *wanted =
        config->metrics_port == UNKNOWN
            ? NULL
            : http_authority(config->metrics_address, (int)config->metrics_port);
    if (exporter->wanted && (!wanted || !string_equal(wanted, exporter->wanted)))
        stop(exporter);
    if (!wanted || exporter->http)
        return;
    free(exporter->wanted);
    exporter->wanted = TAKE(wanted);
    struct error err;
    if (start(exporter, config, &err) == 0) {
        free(TAKE(exporter->problem));
        log_notice("serving %s", exporter->url);
    } else if (!exporter->problem) {
        exporter->problem = xstrdup(err.text);
        log_notice("no metrics are served: %s", err.text);
    }
}

struct exporter *exporter_new(const struct agent *agent, const struct hook *hook)
{
    struct exporter *exporter = xcalloc(1, sizeof *exporter);
    exporter->agent = agent;
    exporter->hook = hook;
    follow_settings(exporter);
    return exporter;
}

void exporter_free(struct exporter *exporter)
{
    if (!exporter)
        return;
    stop(exporter);
    text_clear(&exporter->page);
    free(exporter);
}

void exporter_tick(struct exporter *exporter)
{
    follow_settings(exporter);
    text_clear(&exporter->page);
}

const char *exporter_url(const struct exporter *exporter)
{
    return exporter->url;
}

const char *exporter_problem(const struct exporter *exporter)
{
    return exporter->problem;
}
