/* log.h - the plugin's lines in the agent's log. Nomad takes each one's level from its prefix.
 */
#pragma once
#include "nomad/device_list.h"

/* `level` is INFO, WARN or ERROR. */
void nomad_log(const char *level, const char *format, ...) PRINTF(2, 3);

/* Describes the offer, but writes only the lines that are not in `logged`, and leaves the whole
 * description there. So a card is logged when its health changes, and not at every reading. */
void nomad_log_devices(struct strings *logged, const struct device_list *list,
                       const struct options *options, const struct node *node);
