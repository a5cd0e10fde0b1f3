/* fault_log.h - each card's faults and drains, and when they began. Pure: its owner stores it.
 *
 * A scan shows only whether a card answers now. The log adds what must be remembered: an Xid that
 * blamed the card, memory errors since the last `resume`, and an administrator's drain. */
#pragma once
#include "base/error.h"
#include "base/json.h"
#include "inventory/node.h"

#define DRAIN_REASON_SIZE HEALTH_REASON_SIZE

/* Of a card, or of a MIG slice that has had an Xid of its own. */
struct fault_log_entry {
    char uuid[GPU_UUID_SIZE];
    char card_uuid[GPU_UUID_SIZE]; /* "" unless it is a slice */
    enum health health;            /* as last judged */
    int64_t since_ms;
    char jobs[sizeof(((struct gpu *)0)->health_jobs)];
    char drain[DRAIN_REASON_SIZE]; /* "" unless it is drained */

    int64_t xid;          /* the first of the gravest kind that has blamed it, or 0 */
    int64_t judged_stamp; /* of the newest Xid that has been looked at; not stored */
    int64_t ecc_errors, ecc_excused;
    bool remap_failed, remap_excused;
};

/* Zero is an empty log. */
struct fault_log {
    struct fault_log_entry *entries;
    size_t count;
    char node_drain[DRAIN_REASON_SIZE]; /* "" unless the whole node is drained */
    bool released;                      /* the driver is to be left alone */
    bool unsaved;                       /* set by any change worth storing; its owner clears it */
};

struct fault_log_rules {
    const char *program; /* whose `resume` verb a reason names */
    const int64_t *ignored_xids;
    size_t ignored_xid_count;
    bool ignores_fabric;
};

void fault_log_copy(struct fault_log *copy, const struct fault_log *log);
void fault_log_clear(struct fault_log *log);
#define AUTO_FAULT_LOG AUTO(fault_log_clear)

/* Records a scan's faults, and sets each card's `health` and related fields. Safe to repeat on the
 * same node, which is how a drain or a resume takes effect. */
void fault_log_review(struct fault_log *log, const struct fault_log_rules *rules, struct node *node,
                      int64_t now_ms);

/* Whether a stored fault keeps the card, or any of its slices, out of service. */
bool fault_log_quarantines(const struct fault_log *log, const char *uuid);

/* Whether the card or slice has had an Xid after which nothing can go on running there. */
bool fault_log_is_fatal(const struct fault_log *log, const char *uuid);

/* A drain's reason with who gives it, for the caller to free. NULL if `given`, which may be NULL,
 * is too long. */
char *drain_reason(const char *given, const char *user, struct error *err);

/* For these two a NULL `uuid` is the node. `reason` must not be empty. */
void fault_log_drain(struct fault_log *log, const char *uuid, const char *reason);

/* Lifts a drain, and clears the faults so far of a card and its slices. Unless the node stays
 * drained, this also ends a release. False if there was nothing to lift. */
bool fault_log_resume(struct fault_log *log, const char *uuid);

/* Records a job that the card's failure ended, if there is room. */
void fault_log_add_job(struct fault_log *log, const char *uuid, const char *job);

/* `boot` is the host's boot id. A reboot resets every card, so a log from an earlier boot keeps
 * only its drains, release and failed remappings. Reading needs an empty log. */
json_t *fault_log_to_json(const struct fault_log *log, const char *boot);
MUST_USE int fault_log_from_json(struct fault_log *log, const json_t *json, const char *boot,
                                 struct error *err);
