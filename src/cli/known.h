/* known.h - job and card ids for completion. They come only from a daemon that is running. */
#pragma once
#include "base/help.h"

/* Adds the caller's jobs that `verb` can act on, except those that ended over a week ago. If
 * `prefix` has a dot, adds the first members of that array instead. */
void known_jobs(const char *verb, const char *prefix, struct help *known);

/* Adds each card's index. */
void known_cards(struct help *known);
