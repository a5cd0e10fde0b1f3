/* order.h - telling a host to run its part of a job. daemon/member/part.h lists what an order has.
 */
#pragma once
#include "cluster/head.h"
#include "daemon/host/run.h"

/* To one of the run's hosts, or to all if `host` is NULL. */
void order_send(struct head *head, const struct run *run, const char *host);
