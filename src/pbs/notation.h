/* notation.h - times, sizes, dates and job ids as PBS writes them. Each parser reads the whole of
 * `text`, and leaves its result alone on failure. */
#pragma once
#include <time.h>

#include "job/id.h"
#include "job/state.h"

/* [[[DD:]HH:]MM:]SS[.FRACTION], where any field may overflow. A fraction rounds to the nearest. */
MUST_USE int pbs_time_parse(const char *text, int64_t *seconds, struct error *err);

/* HH:MM:SS, with as many hours as it takes. */
struct label pbs_time_label(int64_t seconds);

/* A number, then optionally k, m, g or t, then b for bytes or w for words. Rounds up to MiB. */
MUST_USE int pbs_size_parse(const char *text, int64_t *mib, struct error *err);

/* [[[[CC]YY]MM]DD]hhmm[.SS] in local time. What is left out is chosen so that it is after `now`. */
MUST_USE int pbs_date_parse(const char *text, time_t now, time_t *when, struct error *err);

/* 12, 12[] or 12[3], then optionally .SERVER and @SERVER. An id from another server is
 * ERROR_NOT_FOUND, unless `server` is NULL. gpulot's own 12.3 is read too. */
MUST_USE int pbs_id_parse(const char *text, const char *server, struct job_id *id,
                          struct error *err);

/* 12.SERVER, 12[3].SERVER, or for a whole array 12[].SERVER. The caller frees it. */
char *pbs_id_text(struct job_id id, bool whole_array, const char *server);

/* Whether two names of a host or a server agree up to their first dots. */
bool pbs_same_host(const char *a, const char *b);
