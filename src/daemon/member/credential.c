#include "daemon/member/credential.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define CREDENTIAL_MAX_BYTES (1 << 20)

/* The id names a folder. */
static bool is_whole(const json_t *credential)
{
    const char *id = json_get_string(credential, "cluster", "");
    return *id && !id[strspn(id, "0123456789abcdef")] &&
           json_is_object(json_object_get(credential, "postgres"));
}

json_t *credential_read(const struct instance *instance, struct error *err)
{
    AUTO_FREE char *path = instance_credential_path(instance);
    AUTO_TEXT struct text contents = {0};
    if (file_read(path, CREDENTIAL_MAX_BYTES, &contents, err) < 0)
        return NULL;
    AUTO_JSON json_t *credential = json_loads(text_get(&contents), 0, NULL);
    if (is_whole(credential))
        return TAKE(credential);
    error_set(err, ERROR_INVALID, "%s is damaged; remove it, and join the cluster again", path);
    return NULL;
}

int credential_write(const struct instance *instance, const json_t *credential, struct error *err)
{
    AUTO_FREE char *path = instance_credential_path(instance);
    if (!credential)
        return unlink(path) == 0 || errno == ENOENT ? 0 : error_errno(err, errno, "%s", path);
    AUTO_FREE char *text = json_compact(credential);
    if (!is_whole(credential) || strlen(text) > CREDENTIAL_MAX_BYTES)
        return error_set(err, ERROR_INVALID, "that is no credential");
    return file_replace_secret(path, text, err);
}
