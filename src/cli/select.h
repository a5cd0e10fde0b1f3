/* select.h - choosing jobs by id and by selector, for the verbs that act on several. */
#pragma once

#include "api/selectors.h"
#include "cli/verbs.h"

#define SELECTOR_DETAILS "Selectors choose among your own jobs, unless you give --user or an ID.\n"

/* Sends `body`, which it takes over, once for each id; or once if there are none. If one job is
 * refused, the rest are still tried. Returns as a verb does. */
int ask_for_each_id(struct session *session, json_t *body, char *const *ids, struct error *err);
