/* notation.h - times, sizes and hosts' names as PBS and the queues' settings write them. Each
 * parser reads the whole of `text`, and leaves its result alone on failure. */
#pragma once
#include "base/units.h"

/* [[[DD:]HH:]MM:]SS[.FRACTION], where any field may overflow. A fraction rounds to the nearest. */
MUST_USE int batch_time_parse(const char *text, int64_t *seconds, struct error *err);

/* HH:MM:SS, with as many hours as it takes. */
struct label batch_time_label(int64_t seconds);

/* A number, then optionally k, m, g or t, then b for bytes or w for words. Rounds up to MiB. */
MUST_USE int batch_size_parse(const char *text, int64_t *mib, struct error *err);

/* Whether two names of a host or a server agree up to their first dots. */
bool batch_same_host(const char *a, const char *b);

/* Whether `text` is one or more decimal digits. */
bool batch_is_number(const char *text);
