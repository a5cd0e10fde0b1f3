#include "daemon/member/account.h"

#include <errno.h>
#include <pwd.h>
#include <unistd.h>

#include "base/account.h"
#include "base/alloc.h"
#include "daemon/users.h"

#define ENTRY_MAX_BYTES 65536

int account_here(const struct daemon *d, const json_t *who, json_t **user, struct error *err)
{
    uid_t uid = (uid_t)json_get_integer(who, "uid", UNKNOWN);
    AUTO_FREE char *name = json_get_bytes(who, "name");
    const char *origin = json_get_string(who, "from", "");
    *user = NULL;
    if (!name)
        return error_set(err, ERROR_INVALID, "the user has no name");
    if (!d->instance.system && uid != geteuid())
        return error_set(err, ERROR_DENIED,
                         "%s has uid %u on %s, and the gpulotd there is private to %s, uid %u",
                         name, uid, origin, account_label(geteuid()).text, geteuid());
    if (!d->instance.system)
        return 0;
    if (string_equal(origin, d->instance.host.name) &&
        json_is_object(json_object_get(who, "user"))) {
        *user = json_incref(json_object_get(who, "user"));
        return 0;
    }
    struct passwd entry, *account = NULL;
    AUTO_FREE char *buffer = xcalloc(ENTRY_MAX_BYTES, 1);
    int errnum = getpwnam_r(name, &entry, buffer, ENTRY_MAX_BYTES, &account);
    if (errnum && errnum != ENOENT && errnum != ESRCH)
        return error_set(err, ERROR_BUSY, "cannot look up the user %s: %s", name, strerror(errnum));
    if (!account)
        return error_set(err, ERROR_DENIED, "the user %s is unknown there", name);
    if (account->pw_uid != uid)
        return error_set(err, ERROR_DENIED, "%s has uid %u there, and %u on %s", name,
                         account->pw_uid, uid, origin);
    *user = json_pack("{sI sI s[]}", "uid", (json_int_t)uid, "gid", (json_int_t)account->pw_gid,
                      "groups");
    size_t count = 0;
    AUTO_FREE gid_t *groups = user_groups(uid, &count);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(json_object_get(*user, "groups"), json_integer(groups[i]));
    return 0;
}
