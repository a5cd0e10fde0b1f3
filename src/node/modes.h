/* modes.h - compute modes that jobs have asked for, and putting them back.
 *
 * A card's resting mode is stored before it is changed. From then on the card is steered to the
 * mode that its holders want, or back to the resting one when none does, across restarts. */
#pragma once
#include "node/node_job.h"
#include "place/pool_state.h"

enum modes_state { MODES_SETTLED, MODES_PENDING, MODES_FAILED };

struct modes *modes_new(void);
void modes_free(struct modes *modes);

/* Takes up what an earlier daemon left changed in this boot. */
MUST_USE int modes_recover(struct local_node *n, struct error *err);

/* Notes each card of `grant` that is not in `mode`. Call before the grant is stored. */
MUST_USE int modes_prepare(struct local_node *n, const struct grant *grant, enum compute_mode mode,
                           struct error *err);

/* Asks the probe for whatever changes are due. */
void modes_advance(struct local_node *n);

/* Whether the job's cards are in the mode that they should now have. MODES_FAILED fills *err. */
enum modes_state modes_check(struct local_node *n, const struct node_job *job, struct error *err);

bool modes_pending(const struct modes *modes);

/* A copy of the node with each card in the mode that it has when no job changes it, or no job
 * inside `parent`. NULL if that is the node as it is. */
struct node *modes_resting_node(const struct local_node *n, const struct node_job *parent);

/* Marks the cards whose mode is yet to be restored, or lately could not be set. */
void modes_mark(const struct local_node *n, struct pool *pool);
