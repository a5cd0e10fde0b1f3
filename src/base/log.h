/* log.h - notices on standard error. Only commands and event loops write them. */
#pragma once
#include "base/macros.h"

/* Writes "PROGRAM: MESSAGE". Control characters other than newlines are spelled out. */
void log_notice(const char *format, ...) PRINTF(1, 2);

/* From now on each notice begins with the time, as a daemon's should. */
void log_with_times(void);
