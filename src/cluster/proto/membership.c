#include "cluster/proto/membership.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"

#define MEMBERSHIP_MAX_BYTES (1 << 20)

/* The id names a folder. */
static bool is_whole(const json_t *membership)
{
    const char *id = json_get_string(membership, "cluster", "");
    return *id && !id[strspn(id, "0123456789abcdef")] &&
           json_is_object(json_object_get(membership, "postgres"));
}

json_t *membership_read(const struct instance *instance, struct error *err)
{
    AUTO_FREE char *path = instance_credential_path(instance);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, MEMBERSHIP_MAX_BYTES, &contents, err) < 0)
        return NULL;
    AUTO_JSON json_t *membership = json_loads(text_get(&contents), 0, NULL);
    if (is_whole(membership))
        return TAKE(membership);
    error_set(err, ERROR_INVALID, "%s is damaged; remove it, and join the cluster again", path);
    return NULL;
}

int membership_write(const struct instance *instance, const json_t *membership, struct error *err)
{
    AUTO_FREE char *path = instance_credential_path(instance);
    if (!membership)
        return unlink(path) == 0 || errno == ENOENT ? 0 : error_errno(err, errno, "%s", path);
    AUTO_FREE char *text = json_compact(membership);
    if (!is_whole(membership) || strlen(text) > MEMBERSHIP_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "that is no credential");
    return file_replace_secret(path, text, err);
}
