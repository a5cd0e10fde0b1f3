#include "node/account.h"

#include <unistd.h>

#include "worker/user_db.h"

static int cannot_look_up(const char *user, const struct user_account *account, struct error *err)
{
    return error_set(err, ERROR_BUSY, "cannot look up the user %s: %s", user,
                     account->failure.text);
}

static int has_gone(const char *user, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "the user database no longer has the user %s", user);
}

/* A user need not be in the database, and then has only the primary group. But one who was there
 * must be there still. While the database cannot say, the stored groups serve. */
static int find_by_uid(const struct local_node *n, int64_t since_ms, struct credential *credential,
                       struct error *err)
{
    const char *name = credential->name.text;
    if (credential->has_groups && !*name)
        return 1;
    const struct user_account *account = user_db_account(n->user_db, credential->uid, since_ms);
    if (!account)
        return credential->has_groups && user_db_is_slow(n->user_db);
    enum error_kind failure = account->failure.kind;
    if (*name && failure == ERROR_NOT_FOUND)
        return has_gone(name, err);
    if (*name && !failure && !string_equal(account->name.text, name))
        return error_set(err, ERROR_DENIED, "its owner was %s, and uid %u is now %s's", name,
                         credential->uid, account->name.text);
    if (credential->has_groups)
        return 1;
    if (failure && failure != ERROR_NOT_FOUND)
        return cannot_look_up(node_user_name(n, credential->uid).text, account, err);
    if (!failure)
        credential->gid = account->gid;
    credential_add_groups(credential, account->groups, account->group_count);
    return 1;
}

/* Another host's groups mean nothing here, and its uid must be the same person's. */
static int find_by_name(const struct local_node *n, const struct job_origin *origin, uid_t uid,
                        int64_t since_ms, struct credential *credential, struct error *err)
{
    const char *name = origin->user_name.text;
    if (!*name)
        return error_set(err, ERROR_INVALID, "it has no stored user");
    const struct user_account *account = user_db_account_named(n->user_db, name, since_ms);
    if (!account)
        return 0;
    if (account->failure.kind == ERROR_NOT_FOUND && account->was_found)
        return has_gone(name, err);
    if (account->failure.kind == ERROR_NOT_FOUND)
        return error_set(err, ERROR_DENIED, "the user %s is unknown there", name);
    if (account->failure.kind)
        return cannot_look_up(name, account, err);
    if (account->uid != uid)
        return error_set(err, ERROR_DENIED, "%s has uid %u there, and %u on %s", name, account->uid,
                         uid, origin->host);
    credential_clear(credential);
    *credential = (struct credential){true, uid, .gid = account->gid};
    credential_add_groups(credential, account->groups, account->group_count);
    return 1;
}

int account_resolve(const struct local_node *n, const struct job_origin *origin, uid_t uid,
                    int64_t since_ms, struct credential *credential, struct error *err)
{
    if (!n->instance->system) {
        credential_clear(credential);
        if (!*origin->host || uid == geteuid())
            return 1;
        if (!user_db_has_tried_name(n->user_db, geteuid(), since_ms))
            return 0;
        return error_set(err, ERROR_DENIED,
                         "%s has uid %u on %s, and the gpulotd there is private to %s, uid %u",
                         origin->user_name.text, uid, origin->host,
                         node_user_name(n, geteuid()).text, geteuid());
    }
    bool from_here = !*origin->host || string_equal(origin->host, n->instance->host.name);
    if (!from_here || !credential->present)
        return find_by_name(n, origin, uid, since_ms, credential, err);
    return find_by_uid(n, since_ms, credential, err);
}
