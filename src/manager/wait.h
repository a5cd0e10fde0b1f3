/* wait.h - the request that is answered when jobs have ended. */
#pragma once
#include "manager/handlers.h"

/* Takes "ids", or "all" and "since_ms". Replies with "unsuccessful", a list of the first few that
 * did not succeed as {"id", "state", "reason"}, and with their "count". */
manager_handler handle_wait;

job_listener wait_on_event;

/* Adds the submissions that some wait has named, by id. They must stay in the history. */
void wait_list_awaited(const struct manager *m, struct map *awaited);
