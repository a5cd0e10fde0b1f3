/* known.h - the ids that a running daemon knows, for completion. With none running there are none.
 */
#pragma once
#include "base/help.h"

/* Adds the caller's latest jobs that `verb` can act on, and whose ids begin with `prefix`. */
void known_jobs(const char *verb, const char *prefix, struct help *known);

/* Adds each card's index. */
void known_cards(struct help *known);
