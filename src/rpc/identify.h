/* identify.h - completes a caller's identity, without waiting for the user database. */
#pragma once
#include "base/strings.h"
#include "rpc/rpc.h"
#include "worker/user_db.h"

struct identity_rules {
    bool system;                  /* the daemon runs jobs as their owners */
    const char *admin_group;      /* a name or a number, or NULL */
    bool makes_job;               /* so the caller's groups must be the database's of this moment */
    const struct strings *groups; /* to tell the caller's `groups` of, or NULL */
};

/* Fills rpc->caller. Returns false while a look-up that it needs goes on. */
bool rpc_identify(struct rpc *rpc, struct user_db *db, struct identity_rules rules);
