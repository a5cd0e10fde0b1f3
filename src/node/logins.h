/* logins.h - `confine_logins`: closes the cards' device nodes to all but jobs and services. */
#pragma once
#include "node/local_node.h"

struct logins *logins_new(void);
void logins_free(struct logins *logins);

/* Follows the setting and the cards. */
void logins_tick(struct local_node *n);

bool logins_are_confined(const struct logins *logins);

/* Why they are not, although the setting asks for it; or NULL. */
const char *logins_problem(const struct logins *logins);
