/* device_state.h - the plugin's state: its cards, their stored layout, and the device list. A
 * device is healthy only once its group is on disk and its card is claimed, in that order. */
#pragma once
#include "nomad/device_list.h"
#include "plugin/health_store.h"

enum device_state_mode {
    DEVICE_STATE_OWNER,     /* stores and claims; only one process at a time may */
    DEVICE_STATE_READ_ONLY, /* makes the same list, and changes nothing */
    DEVICE_STATE_FRESH      /* as DEVICE_STATE_READ_ONLY, but as if nothing were stored */
};

struct device_state;

/* Fails with ERROR_REFUSED if `options` would regroup what is stored. Borrows `options`. */
struct device_state *device_state_open(const struct host_identity *host,
                                       const struct options *options, enum device_state_mode mode,
                                       struct error *err);

/* The claims stay in force. */
void device_state_free(struct device_state *state);

/* Takes `scan` as plugin_cards_update does, and retries any save or claim that failed before. The
 * list, and the node that it was made from, are valid until the next call. */
const struct device_list *device_state_update(struct device_state *state, struct node *scan);
const struct node *device_state_node(const struct device_state *state);
struct health_store *device_state_health(const struct device_state *state);

/* Removes the layout and ends the claims, adding a sentence about each to `report`. Fails while a
 * plugin is running. We cannot see Nomad's tasks, so the caller must know that none is left. */
MUST_USE int device_state_withdraw(const struct host_identity *host, const struct options *options,
                                   struct strings *report, struct error *err);
