/* enrol.h - joining a cluster, and leaving it. Only the daemon's own user and root may. */
#pragma once
#include "daemon/server.h"

/* Takes a "credential". It is answered once the head has welcomed the host, and is undone if the
 * link fails. For the cluster that the host is in, it replaces the credential. */
operation_fn op_enrol;

/* With "force" it does not wait to tell the head. */
operation_fn op_leave;

/* Refuses what needs a cluster. */
operation_fn op_not_enrolled;
