/* link.h - carries a daemon's letters to and from the database, and sees that the cluster has a
 * head.
 *
 * The daemon is on standard input (daemon/member/line.h). At any failure the link says why and
 * exits, and the daemon starts another. */
#pragma once
#include "api/instance.h"

/* `identity` is that of the daemon's store. Returns the exit status. */
int link_run(const struct instance *instance, const char *identity);
