/* clock.h - the two clocks, in milliseconds. */
#pragma once
#include <stdint.h>

/* Since 1970. For what is stored and shown. */
int64_t clock_wall_ms(void);

/* Never steps. For deadlines. */
int64_t clock_steady_ms(void);

void clock_sleep_ms(int64_t duration_ms);
