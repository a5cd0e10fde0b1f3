/* standing.h - users' past use of cards, which orders the queue, kept across restarts. */
#pragma once
#include "daemon/daemon.h"

/* Call before any job is taken up. */
MUST_USE int standing_recover(struct daemon *d, struct error *err);

/* If this is lost, the owner has only been charged a little less. */
void standing_save(struct daemon *d, const struct account *account);
