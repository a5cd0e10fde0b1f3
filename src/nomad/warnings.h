/* warnings.h - what an operator should know beyond the offer itself: why it is empty, or differs
 * from what the config leads one to expect. Pure. */
#pragma once
#include "nomad/device_list.h"

/* Adds one sentence for each. */
void warnings_make(const struct device_list *list, const struct options *options,
                   const struct node *node, struct strings *warnings);
