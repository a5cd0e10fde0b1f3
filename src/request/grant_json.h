/* grant_json.h - a grant as it is stored. Keys may be added, and never changed. */
#pragma once
#include "base/json.h"
#include "request/grant.h"

json_t *grant_to_json(const struct grant *grant);

/* Fills the empty `grant`, and leaves it empty on failure. */
MUST_USE int grant_from_json(const json_t *json, struct grant *grant, struct error *err);
