/* known.h - the ids that a running daemon knows, for completion. With none running there are none.
 */
#pragma once
#include "base/help.h"

/* Adds the caller's jobs that `verb` can act on, less those that ended over a week ago. If `prefix`
 * has a dot, they are the first members of that array. */
void known_jobs(const char *verb, const char *prefix, struct help *known);

/* Adds each card's index. */
void known_cards(struct help *known);
