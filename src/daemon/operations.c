#include "daemon/operations.h"

#include <errno.h>
#include <grp.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/ground.h"
#include "daemon/users.h"

#define BURST_MS 10

const struct operation *operation_named(const struct operation *table, const char *name)
{
    while (table->name && !string_equal(table->name, name))
        table++;
    return table->name ? table : NULL;
}

const struct operation *operation_find(const struct call *call, const json_t *request,
                                       struct error *err)
{
    int64_t version = json_get_integer(request, "api", 0);
    const char *name = json_get_string(request, "op", "");
    const struct operation *operation = call->daemon->ground->operation(call, name);
    if (operation && version >= 1 && version <= API_VERSION)
        return operation;
    error_set(err, ERROR_INVALID,
              "gpulotd " GPULOT_VERSION " does not know the request '%.40s' of version %lld; after "
              "an upgrade, run 'gpulot daemon stop'",
              name, (long long)version);
    return NULL;
}

int64_t operation_reading(const struct operation *operation, const struct call *call)
{
    struct daemon *d = call->daemon;
    if (operation->reading < READING_RECENT)
        return operation->reading == READING_ANY;
    bool decides_now = json_get_bool(call->request.body, "no_wait") ||
                       json_get_bool(call->request.body, "dry_run");
    if (operation->reading == READING_RECENT && !decides_now &&
        clock_steady_ms() - d->submitted_at_ms < BURST_MS)
        return d->readings_done;
    return daemon_want_reading(d);
}

int operation_perform(const struct operation *operation, struct call *call, struct error *err)
{
    if (operation->reading >= READING_RECENT)
        settings_refresh(call->daemon);
    return operation->perform(call, err);
}

/* The groups of the calling process. The caller frees them. */
static gid_t *call_groups(const struct call *call, size_t *count)
{
    socklen_t size = 0;
    getsockopt(call->fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = xcalloc(size, 1);
    bool known = getsockopt(call->fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0;
    *count = known ? size / sizeof *groups : 0;
    return groups;
}

static bool needs_account(const char *op)
{
    return string_equal(op, "submit") || string_equal(op, "run") || string_equal(op, "retry");
}

bool call_is_identified(const struct call *call, const struct operation *operation)
{
    struct daemon *d = call->daemon;
    int64_t gid = 0;
    if (call->envelope)
        return true;
    if (d->instance.system && needs_account(operation->name) &&
        !user_db_account(d->user_db, call->peer.uid, call->arrived_ms))
        return false;
    bool named = user_db_has_tried_name(d->user_db, call->peer.uid, call->arrived_ms);
    bool grouped = !d->config->admin_group ||
                   user_db_group(d->user_db, d->config->admin_group, call->arrived_ms, &gid);
    return (named && grouped) || user_db_is_slow(d->user_db);
}

json_t *call_user(const struct call *call)
{
    if (call->envelope)
        return json_incref(json_object_get(call->envelope, "user"));
    if (!call->daemon->instance.system)
        return NULL;
    const struct user_account *account =
        needs_account(json_get_string(call->request.body, "op", ""))
            ? user_db_account(call->daemon->user_db, call->peer.uid, call->arrived_ms)
            : NULL;
    size_t held_count = 0, listed_count = account ? account->group_count : 0;
    AUTO_FREE gid_t *held = call_groups(call, &held_count);
    const gid_t *listed = account ? account->groups : NULL;
    json_t *groups = json_array();
    for (size_t i = 0; i < held_count; i++)
        json_array_append_new(groups, json_integer(held[i]));
    for (size_t i = 0; i < listed_count; i++) {
        size_t j = 0;
        while (j < held_count && held[j] != listed[i])
            j++;
        if (j == held_count)
            json_array_append_new(groups, json_integer(listed[i]));
    }
    return json_pack("{sI sI so}", "uid", (json_int_t)call->peer.uid, "gid",
                     (json_int_t)call->peer.gid, "groups", groups);
}

struct process call_process(const struct call *call)
{
    if (!call->envelope)
        return process_identify(call->peer.pid);
    return (struct process){call->peer.pid, json_get_integer(call->envelope, "ticks", 0)};
}

bool call_is_admin(const struct call *call)
{
    if (call->envelope)
        return json_get_bool(call->envelope, "admin");
    if (call->peer.uid == 0 || call->peer.uid == geteuid())
        return true;
    const char *name = call->daemon->config->admin_group;
    int64_t gid = UNKNOWN;
    if (name && integer_parse(name, 0, UINT32_MAX, &gid, NULL) < 0)
        user_db_group(call->daemon->user_db, name, call->arrived_ms, &gid);
    size_t count = 0;
    AUTO_FREE gid_t *groups = call_groups(call, &count);
    bool member = call->peer.gid == gid;
    for (size_t i = 0; i < count; i++)
        member = member || groups[i] == gid;
    return member;
}

int call_check_owner(const struct call *call, uid_t owner, const char *deed, struct job_id id,
                     struct error *err)
{
    if (call->peer.uid == owner || call_is_admin(call))
        return 0;
    return error_set(err, ERROR_DENIED,
                     "job %s belongs to %s; only they or an administrator may %s",
                     job_id_label(id).text, user_get(call->daemon, owner)->name.text, deed);
}

int id_from_json(const json_t *json, struct job_id *id, struct error *err)
{
    AUTO_FREE char *text = json_to_bytes(json);
    return job_id_parse(text ? text : "", id, err);
}

int no_such_job(struct job_id id, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "no job %s", job_id_label(id).text);
}
