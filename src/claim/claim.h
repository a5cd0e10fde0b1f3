/* claim.h - which manager on this host holds which card.
 *
 * A claim is a lock on the card's file in one folder that all users share. It is a descriptor: it
 * can be passed on and inherited, and lapses when its last copy closes, however its holders end. A
 * manager may hold any number of claims on one card; no other manager can hold any meanwhile.
 *
 * A plugin is never told when a task gives a card back, and its tasks outlive it. So a plugin makes
 * a persistent claim, which needs no process: it lasts until it is withdrawn, or the folder is
 * emptied by a reboot.
 *
 * A manager that runs as root heeds every lock, but only those persistent claims that root owns. */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "base/host.h"
#include "base/strings.h"
#include "base/units.h"

enum manager_kind { MANAGER_DAEMON, MANAGER_NOMAD, MANAGER_KUBERNETES };

struct claims;

/* `identity` must be the same each time this manager starts, and differ from any other's: the path
 * of its state will do. The folder is GPULOT_CLAIMS, or one that all users agree on. */
struct claims *claims_open(const struct host_identity *host, enum manager_kind kind,
                           const char *identity, struct error *err);
void claims_free(struct claims *claims);

/* Sets how reasons name a user. The default is account_label, which may wait on the network. */
void claims_name_users(struct claims *claims, struct label (*name)(uid_t uid, void *context),
                       void *context);

/* Returns the claim on a whole card, which closes on exec. If another manager has one it fails with
 * ERROR_BUSY, in words such as "claimed by gpulot-nomad". Two managers that ask in the
 * same instant may both fail, so try again later. */
MUST_USE int claim_take(const struct claims *claims, const char *card_uuid, struct error *err);

/* Fails as claim_take would, and takes nothing. */
MUST_USE int claim_check(const struct claims *claims, const char *card_uuid, struct error *err);

/* As claim_take, and the claim persists after the descriptor has closed. Keep that open while the
 * card is on offer, so that the claim cannot be withdrawn meanwhile. Safe to repeat. */
MUST_USE int claim_persist(const struct claims *claims, const char *card_uuid, struct error *err);

/* Ends the persistent claims of all managers of the caller's kind, except running ones with other
 * identities, and adds the cards to `freed`. No manager with the caller's identity may be running.
 */
MUST_USE int claims_withdraw(const struct claims *claims, struct strings *freed, struct error *err);

/* Ends a claim at once, in every copy of its descriptor. */
void claim_release(int claim);

/* Whether its file has been deleted, so that other managers no longer see it. Take it again. */
bool claim_was_removed(int claim);
