/* admin.h - `gpulot cluster`, as people use it. Each returns 0, or -1 with *err filled. */
#pragma once
#include "api/session.h"

/* A `url` of "-" is read from standard input, which keeps its password out of `ps`. */
MUST_USE int admin_init(const char *url, struct error *err);
MUST_USE int admin_join(struct session *session, const char *url, struct error *err);
MUST_USE int admin_leave(struct session *session, bool force, struct error *err);
MUST_USE int admin_gone(struct session *session, const char *host, struct error *err);
MUST_USE int admin_status(struct session *session, bool as_json, struct error *err);
