/* health_store.h - a plugin's fault log, stored in its state folder. Only the running plugin writes
 * the log: `PROGRAM resume UUID` leaves a request file, which the next scan applies. */
#pragma once
#include "base/error.h"
#include "inventory/node.h"

struct health_store;

/* `program` is named in reasons, and is borrowed. The store changes nothing on disk unless
 * `writable`, for which the caller must have `folder` to itself. Rules come from gpulot.yaml. */
struct health_store *health_store_open(const char *folder, const char *program, bool writable,
                                       struct error *err);
void health_store_free(struct health_store *store);

const char *health_store_folder(const struct health_store *store);

/* Drains the node, or with "" puts it back. Returns whether that is a change. */
bool health_store_set_drain(struct health_store *store, const char *reason, bool released);

/* Call after every scan, even an unchanged one. Sets each card's health in `node`, where
 * health_judge reads it. A change that cannot be stored still applies, and is stored next time. */
void health_store_review(struct health_store *store, struct node *node);

/* Asks the plugin to return a card to service. Fails unless a fault keeps that card out. */
MUST_USE int health_store_resume(const char *folder, const char *uuid, struct error *err);
