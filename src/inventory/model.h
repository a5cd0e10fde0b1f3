/* model.h - whether a card's name is the model that someone asks for. Every front door uses this.
 */
#pragma once

#include <stdbool.h>

#include "base/strings.h"

/* Each word of `wanted` must be a word of `name`, in the same order and in any case. Neighbouring
 * words may be run together on either side, as in 2080ti. The small letter that gives a card's
 * form, as in K40m, may be left out. So a10 is neither an A100 nor an A10G. */
bool model_matches(const char *name, const char *wanted);
/* Whether any of `models` matches. */
bool model_is_among(const char *name, const struct strings *models);
