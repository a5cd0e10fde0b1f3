#include "job/credential.h"

#include "base/alloc.h"
#include "base/units.h"

void credential_clear(struct credential *credential)
{
    free(credential->groups);
    *credential = (struct credential){0};
}

void credential_copy(struct credential *copy, const struct credential *credential)
{
    free(copy->groups);
    *copy = *credential;
    copy->groups = NULL;
    copy->group_count = 0;
    for (size_t i = 0; i < credential->group_count; i++)
        *ARRAY_PUSH(copy->groups, copy->group_count) = credential->groups[i];
}

static int compare_gids(const void *a, const void *b)
{
    return (*(const gid_t *)a > *(const gid_t *)b) - (*(const gid_t *)a < *(const gid_t *)b);
}

void credential_add_groups(struct credential *credential, const gid_t *groups, size_t count)
{
    credential->has_groups = true;
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(credential->groups, credential->group_count) = groups[i];
    qsort(credential->groups, credential->group_count, sizeof *groups, compare_gids);
    size_t kept = 1;
    for (size_t i = 1; i < credential->group_count; i++) {
        if (credential->groups[i] != credential->groups[kept - 1])
            credential->groups[kept++] = credential->groups[i];
    }
    credential->group_count = kept;
}

void credential_forget_groups(struct credential *credential)
{
    free(TAKE(credential->groups));
    credential->group_count = 0;
    credential->has_groups = false;
}

json_t *credential_to_json(const struct credential *credential)
{
    if (!credential->present)
        return NULL;
    json_t *groups = credential->has_groups ? json_array() : NULL;
    for (size_t i = 0; i < credential->group_count; i++)
        json_array_append_new(groups, json_integer(credential->groups[i]));
    return json_pack("{sI sI so* so*}", "uid", (json_int_t)credential->uid, "gid",
                     (json_int_t)credential->gid, "groups", groups, "name",
                     *credential->name.text ? json_from_bytes(credential->name.text) : NULL);
}

void credential_from_json(struct credential *credential, const json_t *json)
{
    credential_clear(credential);
    if (!json_is_object(json))
        return;
    const json_t *groups = json_object_get(json, "groups");
    *credential = (struct credential){true, (uid_t)json_get_integer(json, "uid", UNKNOWN),
                                      (gid_t)json_get_integer(json, "gid", UNKNOWN),
                                      .has_groups = json_is_array(groups)};
    JSON_COPY_BYTES(credential->name.text, json, "name");
    for (size_t i = 0; i < json_array_size(groups); i++)
        *ARRAY_PUSH(credential->groups, credential->group_count) =
            (gid_t)json_integer_value(json_array_get(groups, i));
}
