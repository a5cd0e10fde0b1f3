/* remarks.h - what an operator should know beyond the offer itself: why it is empty, or differs
 * from what the config leads one to expect. Pure. */
#pragma once
#include "nomad/offer.h"

/* Adds one sentence for each. */
void remarks_make(const struct offer *offer, const struct options *options, const struct node *node,
                  struct strings *remarks);
