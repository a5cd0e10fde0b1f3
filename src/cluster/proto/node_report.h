/* node_report.h - what a host tells the controller of itself: its cards, and what is in a job's way
 * there. */
#pragma once
#include "job/holders.h"
#include "place/pool_state.h"

struct node_report {
    /* As node_to_offer has it, with each card in the mode that it has when no job changes it. */
    json_t *inventory;
    struct card_marks {
        char *uuid;
        int64_t foreign_mib;
        char *blocker, *withheld, *mode_lock; /* as in place/pool.h; each may be NULL */
        enum withhold_term term;
    } * marks;
    size_t mark_count;
    /* Each may be NULL. */
    char *drain;   /* why the node is drained */
    char *problem; /* why else it starts no job */
    char *log_folder, *version;
    char *lineage; /* of its store; with a new one, it may have forgotten jobs */
    bool steers;   /* it is of a release that knows --signal, --notify and a changed time limit */
};

/* Accepts NULL. */
void node_report_free(struct node_report *report);

static inline void node_report_cleanup(struct node_report **report)
{
    node_report_free(*report);
}
#define AUTO_NODE_REPORT AUTO(node_report_cleanup)

json_t *node_report_to_json(const struct node_report *report);
struct node_report *node_report_from_json(const json_t *json);

void node_report_take_marks(struct node_report *report, const struct pool *pool);

/* With `lasting_only`, it leaves out what comes and goes. */
void node_report_apply_marks(const struct node_report *report, const char *host, bool lasting_only,
                             struct pool *pool);

/* In rising order. */
enum report_change {
    REPORT_SAME,
    REPORT_SLIGHT,  /* a foreign process is older, or a little larger or smaller */
    REPORT_PASSING, /* it matters now, and is not worth storing */
    REPORT_LASTING,
};

enum report_change node_report_compare(const struct node_report *a, const struct node_report *b);

/* The "state" and the "reason", which may be NULL, that `nodes` gives. `unreachable` is why the
 * host cannot be heard, or NULL. */
const char *node_report_state(const struct node_report *report, const char *unreachable,
                              const char **reason);

/* One entry of the reply to `nodes`. */
json_t *node_report_summary(const struct node_report *report, const struct node *node,
                            const char *unreachable, const struct holders *holders);
