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

/* Gives the gid of each group that is known, or UNKNOWN if there is no such group. */
static json_t *look_up_groups(const struct rpc *rpc, struct user_db *db,
                              const struct strings *names)
{
    json_t *gids = json_object();
    for (size_t i = 0; i < names->count; i++) {
        int64_t gid = UNKNOWN;
        if (integer_parse(names->items[i], 0, UINT32_MAX, &gid, NULL) == 0 ||
            user_db_group(db, names->items[i], rpc->arrived_ms, &gid))
            json_object_set_new(gids, names->items[i], json_integer(gid));
    }
    return gids;
}

static void note_groups(struct rpc *rpc, json_t *gids)
{
    struct caller *caller = &rpc->caller;
    AUTO_CREDENTIAL struct credential peer = {0};
    read_peer(connection_of(rpc), &peer);
    json_decref(caller->groups);
    caller->groups = json_object();
    const char *name;
    json_t *gid;
    json_object_foreach (gids, name, gid)
        json_object_set_new(
            caller->groups, name,
            json_boolean(is_in_group(&peer, json_integer_value(gid)) ||
                         is_in_group(&caller->credential, json_integer_value(gid))));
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
    AUTO_JSON json_t *gids =
        local && rules.groups && rules.groups->count ? look_up_groups(rpc, db, rules.groups) : NULL;
    bool knows_all =
        knows_name && knows_group && (!gids || json_object_size(gids) == rules.groups->count);
    if (!knows_all && !user_db_is_slow(db))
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
    if (gids)
        note_groups(rpc, gids);
    if (rpc_op_is(rpc, "run"))
        caller->process = process_identify(caller->process.pid);
    return true;
}
