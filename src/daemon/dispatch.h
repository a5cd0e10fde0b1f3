/* dispatch.h - the requests that gpulotd serves, and what each must wait for. */
#pragma once
#include "daemon/daemon.h"
#include "rpc/server.h"

struct rpc_service dispatch_service(struct daemon *d);
