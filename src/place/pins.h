/* pins.h - which of a host's units --pin names. */
#pragma once
#include "base/error.h"
#include "place/host.h"

/* Sets pin_of[u] to the place in `cards->pins` of the pin that names unit u, or to UNKNOWN. A card
 * with MIG on stands for its slices if a profile is asked for. Fails for a pin that names nothing,
 * several cards, or the same card as another. */
MUST_USE int pins_resolve(const struct host *host, const struct card_needs *cards, int *pin_of,
                          struct error *err);
