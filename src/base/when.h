/* when.h - a moment as users type it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Where to look for a time of day, or a day of the week, that comes with no date. */
enum when_direction { WHEN_PAST = -1, WHEN_FUTURE = 1 };

/* Reads 14:00, fri 14:00, 2027-01-08, 2027-01-08 14:00, +2h, -2h, now or RFC 3339. It is local time
 * unless it says otherwise. A duration with no sign counts from now, in `direction`. A time
 * of day that a change of the clocks skips or repeats is refused. */
MUST_USE int when_parse(const char *text, int64_t now_ms, enum when_direction direction,
                        int64_t *time_ms, struct error *err);
