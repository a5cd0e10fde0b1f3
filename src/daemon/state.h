/* state.h - the daemon's state folder: its lock, its store, and its name in claims. */
#pragma once
#include "api/instance.h"
#include "base/random.h"
#include "store/database.h"

struct state {
    int lock_fd;
    bool is_served; /* state_open failed because another daemon answers on the socket */
    struct store *store;
    char *identity; /* of the store: no other has it */
    /* Made anew whenever the store is found new, replaced or older than the world. */
    char lineage[RANDOM_NAME_SIZE];
    struct claims *claims;
};

/* Fails if another daemon has the folder. On failure call state_close all the same. */
MUST_USE int state_open(struct state *state, const struct instance *instance, struct error *err);
void state_close(struct state *state);

bool state_was_removed(const struct state *state);
