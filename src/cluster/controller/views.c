#include "cluster/controller/views.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/controller/hosts.h"
#include "manager/handlers.h"

void views_take_sample(struct controller *c, const char *host_name, json_t *sample)
{
    struct cluster_host *host = hosts_find(c, host_name);
    if (!host)
        return;
    json_decref(host->sample);
    host->sample = json_incref(sample);
}

/* A watch is renewed long before it lapses, so a host's last sample holds until then. */
static void keep_watching(struct controller *c, struct cluster_host *host)
{
    int64_t now_ms = clock_steady_ms(), left_ms = host->watched_until_ms - now_ms;
    if (host_unreachable(host) || left_ms <= 0) {
        json_decref(TAKE(host->sample));
        host->watched_until_ms = 0;
    }
    if (host_unreachable(host) || left_ms > WATCH_LASTS_MS / 2)
        return;
    host->watched_until_ms = now_ms + WATCH_LASTS_MS;
    controller_send(c, host->name, (struct cluster_msg){.kind = MSG_WATCH});
}

int views_handle(struct controller *c, struct rpc *rpc, struct error *err)
{
    bool is_overview = rpc_op_is(rpc, "overview");
    AUTO_FREE struct host_view *views = xcalloc(c->host_count, sizeof *views);
    for (size_t i = 0; i < c->host_count; i++) {
        struct cluster_host *host = c->hosts[i];
        if (is_overview)
            keep_watching(c, host);
        struct node_report report = host_report_as_shown(host);
        views[i] = (struct host_view){report.inventory, .sample = host->sample};
        views[i].state = node_report_state(&report, host_unreachable(host), &views[i].reason);
    }
    return (is_overview ? handle_overview : handle_spans)(
        c->manager, rpc, (struct host_views){views, c->host_count}, err);
}
