/* selectors.h - --user, --name, --state and --project, as a request to the daemon has them. */
#pragma once
#include "api/message.h"
#include "base/arguments.h"

extern const struct flag_rule selector_options[];

bool selectors_given(const struct arguments *arguments);

/* Adds the selectors that were given to a request. */
MUST_USE int selectors_add(json_t *body, const struct arguments *arguments, struct error *err);

/* The request for the first page of `gpulot jobs`, which also heeds --all and --mine. `id` is a job
 * or an array, or NULL. */
json_t *selectors_jobs_request(const struct arguments *arguments, const char *id,
                               struct error *err);
