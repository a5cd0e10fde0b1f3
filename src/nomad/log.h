/* log.h - writes to the Nomad agent's log, which takes each line's level from its prefix. */
#pragma once
#include "nomad/device_list.h"

/* `level` is INFO, WARN or ERROR. */
void nomad_log(const char *level, const char *format, ...) PRINTF(2, 3);

/* Logs the lines of the list's description that are not in `logged`, and then saves all of them
 * there. So a card is logged when its health changes, and not at every scan. */
void nomad_log_devices(struct strings *logged, const struct device_list *list,
                       const struct options *options, const struct node *node);
