/* account.h - the user and groups that a job, or a caller from another host, has on this host. */
#pragma once
#include "node/local_node.h"

/* Makes `credential`, which is what `uid` had at `origin`, the one to use here. Under a private
 * daemon that is none. Returns 1 when it is done, and 0 while a look-up begun since `since_ms` goes
 * on. ERROR_BUSY means that the user database could not say. ERROR_NOT_FOUND means that it has lost
 * the user, which is also how a stopped sssd or nslcd answers. Any other failure is final. */
MUST_USE int account_resolve(const struct local_node *n, const struct job_origin *origin, uid_t uid,
                             int64_t since_ms, struct credential *credential, struct error *err);
