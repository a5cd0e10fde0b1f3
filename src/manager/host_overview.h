/* host_overview.h - the part of the reply to `overview` that is about hosts and cards. */
#pragma once
#include "manager/host_views.h"
#include "manager/snapshot.h"

/* Adds counts for all "hosts", the "nodes" that host_views_select chooses with their cards, and
 * what needs "attention" anywhere. `snapshot` is a full one of the manager's own queue. `reserved`
 * has the job for which each card is kept, by UUID. */
void host_overview_add(struct manager *m, struct rpc *rpc, struct host_views hosts,
                       const struct snapshot *snapshot, const json_t *reserved);
