/* notation.h - dates, truth values and job ids as PBS writes them. Each parser reads the whole of
 * `text`, and leaves its result alone on failure. */
#pragma once
#include <time.h>

#include "batch/notation.h"
#include "job/id.h"
#include "job/state.h"

/* [[[[CC]YY]MM]DD]hhmm[.SS] in local time. What is left out is chosen so that it is after `now`. */
MUST_USE int pbs_date_parse(const char *text, time_t now, time_t *when, struct error *err);

/* True, T, Y, Yes or 1, or their opposites, in any letter case. */
MUST_USE int pbs_boolean_parse(const char *text, bool *value, struct error *err);

/* 12, 12[] or 12[3], then optionally .SERVER and @SERVER. An id from another server is
 * ERROR_NOT_FOUND, unless `server` is NULL. gpulot's own 12.3 is read too. */
MUST_USE int pbs_id_parse(const char *text, const char *server, struct job_id *id,
                          struct error *err);

/* An id, or some members of the array `id`. Zero is empty. */
struct pbs_range {
    struct job_id id;
    int *indexes; /* in rising order */
    size_t count; /* 0 for a plain id */
};

/* As pbs_id_parse, and also 12[2-8:2] or 12[1,5]. Clear the range even if this fails. */
MUST_USE int pbs_range_parse(const char *text, const char *server, struct pbs_range *range,
                             struct error *err);
bool pbs_range_has(const struct pbs_range *range, int index);
void pbs_range_clear(struct pbs_range *range);
#define AUTO_RANGE AUTO(pbs_range_clear)

/* 12.SERVER, 12[3].SERVER, or for a whole array 12[].SERVER. The caller frees it. */
char *pbs_id_text(struct job_id id, bool whole_array, const char *server);
