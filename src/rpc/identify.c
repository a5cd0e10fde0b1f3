#include "rpc/identify.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "rpc/connection.h"

static void read_peer(const struct connection *c, struct credential *credential)
{
    socklen_t size = 0;
    getsockopt(c->fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    AUTO_FREE gid_t *groups = xcalloc(size, 1);
    bool known = getsockopt(c->fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0;
    credential_clear(credential);
    *credential = (struct credential){true, c->rpc.caller.uid, .gid = c->gid};
    credential_add_groups(credential, groups, known ? size / sizeof *groups : 0);
}

static bool is_in_group(const struct credential *credential, int64_t gid)
{
    bool found = credential->present && credential->gid == gid;
    for (size_t i = 0; i < credential->group_count; i++)
        found = found || credential->groups[i] == gid;
    return found;
}

bool rpc_identify(struct rpc *rpc, struct user_db *db, struct identity_rules rules)
{
    struct caller *caller = &rpc->caller;
    if (rpc->identified)
        return true;
    bool local = !rpc_is_remote(rpc), needs_account = local && rules.system && rules.makes_job;
    const struct user_account *account =
        needs_account ? user_db_account(db, caller->uid, rpc->arrived_ms) : NULL;
    if (needs_account && !account)
        return false;
    int64_t admin_gid = UNKNOWN;
    bool knows_name = user_db_has_tried_name(db, caller->uid, rpc->arrived_ms);
    bool knows_group = !rules.admin_group ||
                       integer_parse(rules.admin_group, 0, UINT32_MAX, &admin_gid, NULL) == 0 ||
                       user_db_group(db, rules.admin_group, rpc->arrived_ms, &admin_gid);
    if (!(knows_name && knows_group) && !user_db_is_slow(db))
        return false;
    rpc->identified = true;
    if (!local)
        return true;

    if (rules.system)
        read_peer(connection_of(rpc), &caller->credential);
    caller->is_admin =
        caller->uid == 0 || caller->uid == geteuid() || is_in_group(&caller->credential, admin_gid);
    if (account) {
        credential_add_groups(&caller->credential, account->groups, account->group_count);
        caller->credential.name = account->name;
    }
    if (rpc_op_is(rpc, "run"))
        caller->process = process_identify(caller->process.pid);
    return true;
}
