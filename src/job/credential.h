/* credential.h - the user and groups that a job runs as. */
#pragma once
#include <sys/types.h>

#include "base/json.h"
#include "base/units.h"

/* Zero is no credential: the job runs as the daemon does. */
struct credential {
    bool present;
    uid_t uid;
    gid_t gid;
    bool has_groups; /* if not, the node looks them up when the job starts */
    gid_t *groups;
    size_t group_count;
    struct label name; /* the user's when the job was submitted, or "" if there was no account */
};

void credential_clear(struct credential *credential);
#define AUTO_CREDENTIAL AUTO(credential_clear)

/* Replaces `copy`. */
void credential_copy(struct credential *copy, const struct credential *credential);

/* Adds those that it lacks, and sets `has_groups`. */
void credential_add_groups(struct credential *credential, const gid_t *groups, size_t count);
void credential_forget_groups(struct credential *credential);

/* NULL for no credential. */
json_t *credential_to_json(const struct credential *credential);
void credential_from_json(struct credential *credential, const json_t *json);
