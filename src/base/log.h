/* log.h - notices on standard error. Only commands and event loops write them. */
#pragma once
#include "base/macros.h"

/* Writes "PROGRAM: MESSAGE". Control characters other than newlines are escaped. */
void log_notice(const char *format, ...) PRINTF(1, 2);

/* Begins each later notice with the time. For daemons. */
void log_with_times(void);
