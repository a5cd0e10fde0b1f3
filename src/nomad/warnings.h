/* warnings.h - why the device list is empty, or differs from what the config suggests. Pure. */
#pragma once
#include "nomad/device_list.h"

/* Adds one sentence for each warning. */
void warnings_make(const struct device_list *list, const struct options *options,
                   const struct node *node, struct strings *warnings);
