/* report.h - tells the controller of this host's cards. There must have been a scan. */
#pragma once
#include "cluster/agent/agent.h"

/* Makes a new report, which the agent keeps as the last one sent. */
struct node_report *report_renew(struct agent *a);

/* Sends a report if it differs from the last. Slight changes are sent once a minute, unless
 * `at_once`. */
void report_if_changed(struct agent *a, bool at_once);

/* Answers `nodes` on a host that is in no cluster. */
int handle_own_node(struct agent *a, struct rpc *rpc, struct error *err);

/* Answers `overview` or `spans` there. */
int handle_own_view(struct agent *a, struct rpc *rpc, struct error *err);
