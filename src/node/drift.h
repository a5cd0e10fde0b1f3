/* drift.h - where the grants and the cards disagree: a job on a card that it was not given, one
 * over its share, a card held but idle, and memory that an ended job left behind. */
#pragma once
#include "node/occupancy.h"

struct drift *drift_new(void);
void drift_free(struct drift *drift);

/* Has the job's cards checked for leftovers after it has gone. */
void drift_note_end(struct local_node *n, const struct node_job *job);

/* Whether some ended job's card has yet to be seen clear. */
bool drift_is_watching(const struct local_node *n);

/* Stops watching those that are. */
void drift_settle(struct local_node *n, const struct occupancy *occupancy);

/* A list of {"kind", "job", "user", "uuid", "index", "memory_mib", "message"}. */
json_t *drift_to_json(struct local_node *n, const struct occupancy *occupancy);
