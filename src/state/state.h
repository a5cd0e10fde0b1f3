/* state.h - the daemon's state folder: its lock, its store, and its name in claims. */
#pragma once
#include "claim/claim.h"
#include "state/stamp.h"

#define STATUS_FOLDER "runs"

struct state {
    const struct instance *instance;
    int folder_fd, lock_fd;
    bool is_served; /* state_open failed because another daemon answers on the socket */
    struct store *store;
    char *identity;               /* of the store: only its copies have it too */
    struct label instance_id;     /* of this boot and this very folder: no copy has it */
    struct store_verdict verdict; /* on the store as it was opened */
    struct stamp stamp;
    int64_t filed_syncs; /* of the stamp in the state folder */
    bool was_incomplete; /* at the last tick */
    struct claims *claims;
};

#define STATE_INIT                     \
    (struct state)                     \
    {                                  \
        .folder_fd = -1, .lock_fd = -1 \
    }

/* Fails if another daemon has the folder. On failure call state_close all the same. */
MUST_USE int state_open(struct state *state, const struct instance *instance, struct error *err);
void state_close(struct state *state);

/* Call once the jobs have been taken up, and if the store is not current, once its waiting jobs
 * have been `held`. From now on the store counts as current. */
MUST_USE int state_accept_store(struct state *state, int64_t held, struct error *err);

/* As store_sync_if_wanted. It first writes the store out again if its files have been removed. */
MUST_USE int state_sync(struct state *state, struct error *err);

/* Makes again whatever has been removed from the folder. */
MUST_USE int state_tick(struct state *state, struct error *err);

/* Fails if the whole folder has been removed. */
MUST_USE int state_check_folder(const struct state *state, struct error *err);

/* Returns a descriptor that keeps any daemon from starting, or -1 if one runs. */
int state_lock_if_free(const struct instance *instance);
