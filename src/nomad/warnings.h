/* warnings.h - why the device list is empty, strands jobs or differs from the config. Pure. */
#pragma once
#include "nomad/device_list.h"

/* Adds one sentence for each warning. */
void warnings_make(const struct device_list *list, const struct options *options,
                   const struct node *node, struct strings *warnings);
