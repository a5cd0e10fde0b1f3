/* account.h - who a user of another host is on this one. */
#pragma once
#include "base/json.h"
#include "daemon/daemon.h"

/* `who` has a "uid", a "name", the host that they are "from", and there perhaps a "user". Fails,
 * saying why, unless they are the same person here. On a system daemon it sets *user to what
 * call_user would give; on a private one to NULL. */
MUST_USE int account_here(const struct daemon *d, const json_t *who, json_t **user,
                          struct error *err);
