/* reservations.h - the list of reservations, as clients report it. */
#pragma once
#include "api/session.h"

/* What `gpulot reservations --json` gives. */
json_t *reservations_fetch(struct session *session, struct error *err);
