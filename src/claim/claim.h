/* claim.h - which manager on this host holds which card.
 *
 * A claim is a lock on the card's file in a folder that all users share. The claim's descriptor can
 * be passed on and inherited, and the claim ends when the last copy closes, even by a crash. A
 * manager may hold any number of claims on one card; no other manager can hold any meanwhile.
 *
 * A plugin is never told when a task releases a card, and tasks outlive the plugin. So a plugin
 * makes a persistent claim, which needs no process and lasts until it is withdrawn or a reboot
 * empties the folder.
 *
 * A manager that runs as root honours every lock, but only persistent claims that root owns. */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "base/host.h"
#include "base/strings.h"
#include "base/units.h"

enum manager_kind { MANAGER_DAEMON, MANAGER_NOMAD, MANAGER_KUBERNETES };

struct claims;

/* `identity`, such as the path of the manager's state, must be unique to this manager and stable
 * across restarts. The folder is GPULOT_CLAIMS, or a default that is the same for all users. */
struct claims *claims_open(const struct host_identity *host, enum manager_kind kind,
                           const char *identity, struct error *err);
void claims_free(struct claims *claims);

/* Sets how reasons name a user. The default is account_label, which may wait on the network. */
void claims_name_users(struct claims *claims, struct label (*name)(uid_t uid, void *context),
                       void *context);

/* Claims a whole card, and returns a descriptor that closes on exec. If another manager holds the
 * card, fails with ERROR_BUSY and a message such as "claimed by gpulot-nomad". Two managers that
 * ask in the same instant may both fail, so try again later. */
MUST_USE int claim_take(const struct claims *claims, const char *card_uuid, struct error *err);

/* Fails as claim_take would, and takes nothing. */
MUST_USE int claim_check(const struct claims *claims, const char *card_uuid, struct error *err);

/* As claim_take, but the claim persists after the descriptor closes. Keep the descriptor open while
 * the card is on offer, so that the claim cannot be withdrawn. Safe to repeat. */
MUST_USE int claim_persist(const struct claims *claims, const char *card_uuid, struct error *err);

/* Ends the persistent claims of all managers of the caller's kind, except running ones with other
 * identities, and adds the cards to `freed`. No manager with the caller's identity may be running.
 */
MUST_USE int claims_withdraw(const struct claims *claims, struct strings *freed, struct error *err);

/* Ends a claim at once, in every copy of its descriptor. */
void claim_release(int claim);

/* Whether the lock file was deleted, which hides the claim from others. If so, claim again. */
bool claim_was_removed(int claim);

/* Managers take turns. One that waits for a card marks it, and others that have waited less leave
 * the card alone. Times are milliseconds since boot. */
int64_t claim_clock_ms(void);

/* Marks the card as awaited since `since_ms`, and returns a descriptor that holds the mark. The
 * mark lapses within seconds, so that a manager that hangs keeps no card idle: mark it again. */
MUST_USE int claim_await(const struct claims *claims, const char *card_uuid, int64_t since_ms,
                         struct error *err);

/* Whether a manager has awaited the card since before `since_ms`. */
bool claim_is_awaited(const struct claims *claims, const char *card_uuid, int64_t since_ms);

/* Whether the card's claim is a gpulotd's that runs as `uid`, or as anyone if that is UNKNOWN. */
bool claim_is_daemons(const struct claims *claims, const char *card_uuid, int64_t uid);
