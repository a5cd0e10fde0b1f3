#include "cluster/people.h"

#include "base/alloc.h"
#include "daemon/users.h"

#define TOPIC "user"
#define LOOSE_TOPIC "user_name"

/* A name to show, which binds nobody. */
static void take_loose_note(const char *uid, const char *name, void *context)
{
    user_rename(&((struct head *)context)->daemon, (uid_t)strtoul(uid, NULL, 10), name);
}

static void take_note(const char *uid, const char *name, void *context)
{
    struct head *head = context;
    map_put(&head->names, uid, xstrdup(name));
    map_put(&head->uids, name, xstrdup(uid));
    take_loose_note(uid, name, head);
}

int people_recover(struct head *head, struct error *err)
{
    head->daemon.names_are_given = true;
    if (store_each_note(head->daemon.store, LOOSE_TOPIC, take_loose_note, head, err) < 0)
        return -1;
    return store_each_note(head->daemon.store, TOPIC, take_note, head, err);
}

void people_free(struct head *head)
{
    map_clear(&head->names, free);
    map_clear(&head->uids, free);
}

static int check_bound(const struct head *head, const char *uid, const char *name, const char *host,
                       struct error *err)
{
    const char *known_name = map_get(&head->names, uid), *known_uid = map_get(&head->uids, name);
    if (known_uid && !string_equal(known_uid, uid))
        return error_set(err, ERROR_DENIED, "%s has uid %s on %s, and %s in the cluster", name, uid,
                         host, known_uid);
    if (known_name && !string_equal(known_name, name))
        return error_set(err, ERROR_DENIED, "uid %s is %s on %s, and %s in the cluster", uid,
                         string_equal(name, uid) ? "unknown" : name, host, known_name);
    return 0;
}

int people_check(struct head *head, const json_t *call_letter, struct error *err)
{
    uid_t number = (uid_t)json_get_integer(call_letter, "uid", UNKNOWN);
    AUTO_FREE char *uid = xasprintf("%u", number);
    const char *name = json_get_string(call_letter, "name", uid);
    /* A private daemon's user has the credential, so there is nothing to keep from them. */
    bool binding = json_object_get(call_letter, "user");
    if (binding && check_bound(head, uid, name, json_get_string(call_letter, "from", ""), err) < 0)
        return -1;
    if (map_get(&head->names, uid) || string_equal(name, uid))
        return 0;
    const char *op = json_get_string(json_object_get(call_letter, "request"), "op", "");
    bool binds = binding && (string_equal(op, "submit") || string_equal(op, "run"));
    if (!binds && !string_equal(user_get(&head->daemon, number)->name.text, uid))
        return 0;
    (binds ? take_note : take_loose_note)(uid, name, head);
    return store_put_note(head->daemon.store, binds ? TOPIC : LOOSE_TOPIC, uid, name, err);
}
