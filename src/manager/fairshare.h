/* fairshare.h - keeps users' past use of cards, which orders the queue, across restarts. */
#pragma once
#include "manager/manager.h"

/* Call before any job is taken up. */
MUST_USE int fairshare_recover(struct manager *m, struct error *err);

/* Stores it if a job has ended since the last call. If that is lost, the owner has only been
 * charged a little less. */
void fairshare_save(struct manager *m);
