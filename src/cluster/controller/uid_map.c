#include "cluster/controller/uid_map.h"

#include <stdio.h>

#include "base/alloc.h"

#define NAMESPACE "user"
#define DISPLAY_NAMESPACE "user_name"
/* 0.1.0 stores and sends only so much of a user's name. */
#define RELEASED_NAME_BYTES 39

/* A display name only; it is not used to check that uids agree. */
static void add_display_name(const char *uid, const char *name, void *context)
{
    struct controller *c = context;
    free(map_remove(&c->display_names, uid));
    map_put(&c->display_names, uid, xstrdup(name));
}

static void add_pair(const char *uid, const char *name, void *context)
{
    struct controller *c = context;
    map_put(&c->name_of_uid, uid, xstrdup(name));
    map_put(&c->uid_of_name, name, xstrdup(uid));
    add_display_name(uid, name, c);
}

int uid_map_recover(struct controller *c, struct error *err)
{
    if (store_kv_each(c->store, DISPLAY_NAMESPACE, add_display_name, c, err) < 0)
        return -1;
    return store_kv_each(c->store, NAMESPACE, add_pair, c, err);
}

void uid_map_free(struct controller *c)
{
    map_clear(&c->name_of_uid, free);
    map_clear(&c->uid_of_name, free);
    map_clear(&c->display_names, free);
}

struct label uid_map_name(const struct controller *c, uid_t uid)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%u", uid);
    const char *name = map_get(&c->display_names, label.text);
    if (name)
        STRING_COPY(label.text, name);
    return label;
}

static int check_pair(const struct controller *c, const char *uid, const char *name,
                      const char *host, struct error *err)
{
    const char *known_name = map_get(&c->name_of_uid, uid);
    const char *known_uid = map_get(&c->uid_of_name, name);
    if (known_uid && !string_equal(known_uid, uid))
        return error_set(err, ERROR_DENIED, "%s has uid %s on %s, and %s in the cluster", name, uid,
                         host, known_uid);
    if (known_name && strncmp(known_name, name, RELEASED_NAME_BYTES) != 0)
        return error_set(err, ERROR_DENIED, "uid %s is %s on %s, and %s in the cluster", uid,
                         string_equal(name, uid) ? "unknown" : name, host, known_name);
    return 0;
}

int uid_map_check(struct controller *c, const struct caller *caller, const char *op,
                  struct error *err)
{
    AUTO_FREE char *uid = xasprintf("%u", caller->uid);
    const char *name = *caller->name.text ? caller->name.text : uid;
    /* A private daemon's user has the database's password, so nothing can be kept from them. */
    bool checked = caller->credential.present;
    if (checked && check_pair(c, uid, name, caller->host, err) < 0)
        return -1;
    if (map_get(&c->name_of_uid, uid) || string_equal(name, uid))
        return 0;
    bool fixes_pair = checked && (string_equal(op, "submit") || string_equal(op, "run"));
    if (!fixes_pair && map_get(&c->display_names, uid))
        return 0;
    (fixes_pair ? add_pair : add_display_name)(uid, name, c);
    return store_kv_put(c->store, fixes_pair ? NAMESPACE : DISPLAY_NAMESPACE, uid, name, err);
}
