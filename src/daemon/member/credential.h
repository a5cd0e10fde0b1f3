/* credential.h - the file that makes a host a member: {"cluster": its id, "postgres": libpq's
 * keywords}. Only the daemon's user can read it. */
#pragma once
#include "api/instance.h"
#include "base/json.h"

/* ERROR_NOT_FOUND unless the host has joined a cluster. */
json_t *credential_read(const struct instance *instance, struct error *err);

/* NULL removes it. */
MUST_USE int credential_write(const struct instance *instance, const json_t *credential,
                              struct error *err);
