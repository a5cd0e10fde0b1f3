/* membership.h - the file that puts a host in a cluster. Only the daemon's user can read it.
 *
 * It is JSON: "cluster" is the cluster's id, and "postgres" has libpq's keywords. */
#pragma once
#include "api/instance.h"
#include "base/json.h"

/* ERROR_NOT_FOUND unless the host has joined a cluster. */
json_t *membership_read(const struct instance *instance, struct error *err);

/* NULL removes it. */
MUST_USE int membership_write(const struct instance *instance, const json_t *membership,
                              struct error *err);
