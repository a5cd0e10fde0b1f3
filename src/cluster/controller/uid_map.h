/* uid_map.h - which user has which uid.
 *
 * A job belongs to a uid, so the cluster holds each uid to one name and each name to one uid. The
 * pair is fixed by the user's first job through a system daemon. */
#pragma once
#include "cluster/controller/controller.h"

MUST_USE int uid_map_recover(struct controller *c, struct error *err);
void uid_map_free(struct controller *c);

/* Refuses a request `op` from someone who would be taken for another user. */
MUST_USE int uid_map_check(struct controller *c, const struct caller *caller, const char *op,
                           struct error *err);

/* The user's name, or the uid's digits. */
struct label uid_map_name(const struct controller *c, uid_t uid);
