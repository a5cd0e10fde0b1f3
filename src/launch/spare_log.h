/* spare_log.h - a file with no name, made while one job runs to be the next one's log.
 *
 * Making a file can take a millisecond, and naming one takes little. Neither function can fail:
 * without a spare, the command makes its log itself. */
#pragma once
#include "api/message.h"

/* Returns one in the folder of this order's log, or -1. */
int spare_log_make(const struct message *order);

/* Makes it this order's log, unless that exists, and closes it. */
void spare_log_use(int *spare, const struct message *order);
