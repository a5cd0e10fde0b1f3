/* cards.h - what every device plugin keeps of its cards: the last scan, health and claims. */
#pragma once
#include "claim/claim.h"
#include "plugin/health_store.h"

struct claim_list {
    int *fds;
    size_t count;
};

struct plugin_cards {
    struct node *node; /* the last scan, with stored faults applied; NULL before the first */
    struct health_store *health;
    struct claims *claims;
    struct claim_list held, renewed;
};

struct plugin_identity {
    const char *program; /* named in health reasons, and borrowed */
    enum manager_kind kind;
    const char *manager; /* the identity for claims_open */
};

/* Opens the health store in `folder`, and the claims. `cards` starts as zero, and must be cleared
 * even after a failure. Clearing leaves the claims in force, since they are persistent. */
MUST_USE int plugin_cards_open(struct plugin_cards *cards, const struct host_identity *host,
                               struct plugin_identity identity, const char *folder, bool writable,
                               struct error *err);
void plugin_cards_clear(struct plugin_cards *cards);

/* Call with each result of the probe. Takes `node`, which is NULL if nothing has changed. */
void plugin_cards_update(struct plugin_cards *cards, struct node *node);

/* After each scan, claim every offered card again and then commit, which closes the previous
 * descriptors. That restores the claims if their folder has been emptied. */
MUST_USE int plugin_cards_claim(struct plugin_cards *cards, const char *uuid, struct error *err);
void plugin_cards_commit_claims(struct plugin_cards *cards);

/* As claims_withdraw. Adds a sentence to `report` for each card freed, even if it then fails. */
MUST_USE int plugin_cards_withdraw(const struct host_identity *host, enum manager_kind kind,
                                   const char *manager, struct strings *report, struct error *err);
