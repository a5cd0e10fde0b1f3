/* drift.h - where the grants and the cards disagree: a job on a card that it was not given, one
 * over its share, a card held but idle, and memory that an ended job left behind. */
#pragma once
#include "daemon/host/occupancy.h"

struct drift *drift_new(void);
void drift_free(struct drift *drift);

/* Has the run's cards looked at after it has gone. Call while it still has its grant. */
void drift_note_end(struct daemon *d, const struct run *run);

/* Whether some ended job's card has yet to be seen clear. */
bool drift_is_watching(const struct daemon *d);

/* Stops watching those that are. */
void drift_settle(struct daemon *d, const struct occupancy *occupancy);

/* A list of {"kind", "job", "user", "uuid", "index", "memory_mib", "message"}. */
json_t *drift_to_json(struct daemon *d, const struct occupancy *occupancy);
