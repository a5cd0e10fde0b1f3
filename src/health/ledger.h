/* ledger.h - what one manager holds against each card, and since when. Pure: its owner stores it.
 *
 * A reading shows only whether a card answers now. The ledger adds what must be remembered: an Xid
 * that blamed it, memory errors that nobody has excused, and an administrator's drain. */
#pragma once
#include "base/error.h"
#include "base/json.h"
#include "inventory/node.h"

#define DRAIN_REASON_SIZE sizeof(((struct gpu *)0)->health_reason)

struct ledger_entry {
    char uuid[GPU_UUID_SIZE];
    enum health health; /* as last judged */
    int64_t since_ms;
    char jobs[sizeof(((struct gpu *)0)->health_jobs)];
    char drain[DRAIN_REASON_SIZE]; /* "" unless it is drained */

    int64_t xid;          /* the first that blamed it, or 0 */
    int64_t judged_stamp; /* of the newest Xid that has been looked at; not stored */
    int64_t ecc_errors, ecc_excused;
    bool remap_failed, remap_excused;
};

/* Zero is an empty one. */
struct ledger {
    struct ledger_entry *entries;
    size_t count;
    char node_drain[DRAIN_REASON_SIZE]; /* "" unless the whole node is drained */
    bool unsaved;                       /* set by any change worth storing; its owner clears it */
};

struct ledger_rules {
    const char *program; /* whose `resume` verb a reason names */
    const int64_t *ignored_xids;
    size_t ignored_xid_count;
};

void ledger_copy(struct ledger *copy, const struct ledger *ledger);
void ledger_clear(struct ledger *ledger);
#define AUTO_LEDGER AUTO(ledger_clear)

/* Takes in a reading, and writes the verdict into each card's `health` and the members that follow
 * it. Safe to repeat on the same node, which is how a change made below takes effect. */
void ledger_review(struct ledger *ledger, const struct ledger_rules *rules, struct node *node,
                   int64_t now_ms);

/* NULL if the card has never been reviewed. */
const struct ledger_entry *ledger_find(const struct ledger *ledger, const char *uuid);

/* Whether a fault keeps it out of service even while it answers. `entry` may be NULL. */
bool ledger_quarantines(const struct ledger_entry *entry);

/* For these two a NULL `uuid` is the node. `reason` must not be empty. */
void ledger_drain(struct ledger *ledger, const char *uuid, const char *reason);

/* Lifts a drain, and excuses a card's faults so far. False if there was nothing to lift. */
bool ledger_resume(struct ledger *ledger, const char *uuid);

/* Adds to the jobs that the card's failure has cost, as far as there is room. */
void ledger_note_job(struct ledger *ledger, const char *uuid, const char *job);

/* `boot` tells this boot of the host from others. A reboot resets every card, so a ledger of an
 * earlier one keeps only its drains and failed remappings. Reads into an empty ledger. */
json_t *ledger_to_json(const struct ledger *ledger, const char *boot);
MUST_USE int ledger_from_json(struct ledger *ledger, const json_t *json, const char *boot,
                              struct error *err);
