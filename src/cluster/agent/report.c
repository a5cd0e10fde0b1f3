#include "cluster/agent/report.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cluster/proto/message.h"
#include "cluster/proto/node_report.h"
#include "inventory/node_json.h"
#include "manager/handlers.h"
#include "manager/snapshot.h"
#include "node/health.h"
#include "node/modes.h"
#include "node/node_job.h"
#include "node/sample.h"
#include "node/status.h"

#define SLIGHT_CHANGE_WAITS_MS 60000

static struct node_report *make_report(const struct agent *a)
{
    struct local_node *n = a->node;
    struct node *resting = modes_resting_node(n, NULL);
    struct node_report *report = xcalloc(1, sizeof *report);
    *report = (struct node_report){
        .inventory = node_to_offer(resting ? resting : n->inventory),
        .drain = xstrdup(node_health_node_drain(n)),
        .problem = xstrdup(n->manager->start_problem),
        .log_folder = xstrdup(a->log_folder),
        .version = xstrdup(GPULOT_VERSION),
        .lineage = xstrdup(a->setup.lineage),
        .steers = true,
    };
    node_free(resting);
    AUTO_SNAPSHOT struct snapshot snapshot = {0};
    snapshot_take(&snapshot, n->manager, NO_JOB, POOL_FULL);
    node_report_take_marks(report, snapshot.pass.pool);
    return report;
}

static struct node_report *keep(struct agent *a, struct node_report *report)
{
    node_report_free(a->reported);
    a->reported_ms = clock_steady_ms();
    return a->reported = report;
}

struct node_report *report_renew(struct agent *a)
{
    return keep(a, make_report(a));
}

void report_if_changed(struct agent *a, bool at_once)
{
    if (!a->epoch)
        return;
    AUTO_NODE_REPORT struct node_report *report = make_report(a);
    bool slight_is_due = at_once || clock_steady_ms() - a->reported_ms >= SLIGHT_CHANGE_WAITS_MS;
    if (node_report_compare(report, a->reported) > (slight_is_due ? REPORT_SAME : REPORT_SLIGHT))
        agent_send(a, TO_CONTROLLER,
                   (struct cluster_msg){MSG_NODE_REPORT, .report = keep(a, TAKE(report))});
}

int handle_own_node(struct agent *a, struct rpc *rpc, struct error *err)
{
    (void)err;
    AUTO_NODE_REPORT struct node_report *report = make_report(a);
    AUTO_HOLDERS struct holders holders = {0};
    node_jobs_list_holders(a->node, &holders);
    return json_object_update_new(
        rpc->reply.body,
        json_pack("{sn s[o]}", "cluster", "nodes",
                  node_report_summary(report, a->node->inventory, NULL, &holders)));
}

int handle_own_view(struct agent *a, struct rpc *rpc, struct error *err)
{
    bool is_overview = rpc_op_is(rpc, "overview");
    if (is_overview && !status_has_sample(a->node, rpc))
        return RPC_AGAIN;
    AUTO_NODE_REPORT struct node_report *report = make_report(a);
    AUTO_JSON json_t *sample = is_overview ? sample_to_json(a->node) : NULL;
    struct host_view view = {report->inventory, .sample = sample};
    view.state = node_report_state(report, NULL, &view.reason);
    return (is_overview ? handle_overview : handle_spans)(a->node->manager, rpc,
                                                          (struct host_views){&view, 1}, err);
}
