/* presence.h - which host has which name in the cluster, and which hosts are there. */
#pragma once
#include "base/host.h"
#include "base/strings.h"
#include "store/store.h"

/* After so long without a heartbeat, a host is unreachable. */
#define UNREACHABLE_AFTER_S 10

/* Claims the host's name for the store with this identity, and returns a new session id. Fails if
 * another host has the name, and sets *is_clone if that one is running with a copy of the store.
 * `instance_ids` are this instance's and then earlier ones, split by commas; see
 * cluster/agent/identity.h. */
MUST_USE int64_t presence_claim(struct store *store, const char *host, const char *identity,
                                const char *instance_ids, bool *is_clone, struct error *err);

struct presence {
    bool claimed; /* the name is still this session's */
    int64_t epoch;
    int64_t version; /* differs for each controller, even if a restore has repeated an epoch */
    char leader[HOST_NAME_SIZE]; /* the controller's host, or "" if there is none now */
};

MUST_USE int presence_heartbeat(struct store *store, const char *host, int64_t session_id,
                                struct presence *presence, struct error *err);

/* Makes the host unreachable at once. */
MUST_USE int presence_end(struct store *store, const char *host, int64_t session_id,
                          struct error *err);

/* Adds the hosts that have a heartbeat. */
MUST_USE int presence_list(struct store *store, struct strings *hosts, struct error *err);

/* Frees the host's name. */
MUST_USE int presence_remove(struct store *store, const char *host, struct error *err);
