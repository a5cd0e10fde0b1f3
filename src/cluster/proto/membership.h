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

/* Among a host's instance ids, this has the database take the first whatever it has. */
#define ANY_INSTANCE "*"

#define CLONE_REMEDY                                                                          \
    "Give it a name of its own, by its host name or GPULOT_NODE; or if it takes that host's " \
    "place, run 'gpulot cluster join URL' on it"
