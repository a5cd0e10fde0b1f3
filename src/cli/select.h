/* select.h - choosing jobs by id and by selector, for the verbs that act on several. */
#pragma once

#include "cli/verbs.h"

extern const struct flag_rule selector_options[];

#define SELECTOR_DETAILS "Selectors choose among your own jobs, unless you give --user or an ID.\n"

bool selectors_given(const struct arguments *arguments);
/* Adds the selectors that were given to a request. */
MUST_USE int selectors_add(json_t *body, const struct arguments *arguments, struct error *err);
/* Whether --state names a state that only an ended job has. */
bool selectors_want_ended(const struct arguments *arguments);

/* Sends `body`, which it takes over, once for each id; or once if there are none. If one job is
 * refused, the rest are still tried. Returns as a verb does. */
int ask_for_each_id(struct session *session, json_t *body, char *const *ids, struct error *err);
