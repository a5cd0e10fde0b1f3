#include "cluster/people.h"

#include "base/alloc.h"
#include "daemon/users.h"

#define TOPIC "user"

static void take_note(const char *uid, const char *name, void *context)
{
    struct head *head = context;
    map_put(&head->names, uid, xstrdup(name));
    map_put(&head->uids, name, xstrdup(uid));
    user_rename(&head->daemon, (uid_t)strtoul(uid, NULL, 10), name);
}

int people_recover(struct head *head, struct error *err)
{
    return store_each_note(head->daemon.store, TOPIC, take_note, head, err);
}

void people_free(struct head *head)
{
    map_clear(&head->names, free);
    map_clear(&head->uids, free);
}

int people_check(struct head *head, const json_t *call_letter, struct error *err)
{
    /* A private daemon's user has the credential, so there is nothing to keep from them. */
    if (!json_object_get(call_letter, "user"))
        return 0;
    AUTO_FREE char *uid = xasprintf("%u", (uid_t)json_get_integer(call_letter, "uid", UNKNOWN));
    const char *name = json_get_string(call_letter, "name", uid);
    const char *host = json_get_string(call_letter, "from", "");
    const char *known_name = map_get(&head->names, uid), *known_uid = map_get(&head->uids, name);
    if (known_uid && !string_equal(known_uid, uid))
        return error_set(err, ERROR_DENIED, "%s has uid %s on %s, and %s in the cluster", name, uid,
                         host, known_uid);
    if (known_name && !string_equal(known_name, name))
        return error_set(err, ERROR_DENIED, "uid %s is %s on %s, and %s in the cluster", uid,
                         string_equal(name, uid) ? "unknown" : name, host, known_name);
    const char *op = json_get_string(json_object_get(call_letter, "request"), "op", "");
    bool brings_job = string_equal(op, "submit") || string_equal(op, "run");
    if (known_name || !brings_job || string_equal(name, uid))
        return 0;
    take_note(uid, name, head);
    return store_put_note(head->daemon.store, TOPIC, uid, name, err);
}
