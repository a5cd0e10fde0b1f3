#include "node/scan.h"

#include "base/log.h"
#include "inventory/labels.h"
#include "node/health.h"
#include "probe/probe.h"
#include "rpc/server.h"

int64_t node_want_scan(struct local_node *n)
{
    n->scan_wanted = true;
    return n->scans_begun + 1;
}

void scan_begin(struct local_node *n)
{
    if (!n->scan_wanted || n->scans_begun != n->scans_done)
        return;
    n->scan_wanted = false;
    n->scans_begun++;
    probe_read(n->probe);
}

void scan_apply_labels(struct local_node *n)
{
    if (!n->inventory)
        return;
    AUTO_STRINGS struct strings own = {0};
    labels_make(n->inventory, MIG_STRATEGY_NONE, &own);
    strings_clear(&n->inventory->labels);
    strings_add_all(&n->inventory->labels, &n->config->node_labels);
    strings_add_all(&n->inventory->labels, &own);
}

void scan_on_done(struct node *inventory, void *context)
{
    struct local_node *n = context;
    if (inventory && inventory->driver_state != DRIVER_OK &&
        (!n->inventory || n->inventory->driver_state != inventory->driver_state))
        log_notice("%s", inventory->driver_problem);
    if (inventory || n->as_scanned) {
        node_free(n->inventory);
        n->inventory = inventory ? inventory : TAKE(n->as_scanned);
        node_free(TAKE(n->as_scanned));
        scan_apply_labels(n);
        node_health_review(n);
    }
    n->scans_done++;
    manager_want_pass(n->manager, false);
    rpc_server_wake(n->server);
}
