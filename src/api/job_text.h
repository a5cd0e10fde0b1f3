/* job_text.h - words for a job's report, which `gpulot` and `gpulot top` share. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"

static inline bool job_is_array(const json_t *job)
{
    return json_object_get(job, "members") != NULL;
}

/* Adds "lr=0.1 batch=32", or a member's line, or nothing. */
void job_add_parameters(const json_t *job, struct text *text);
/* Adds what a listing says after the name: an array's progress, or a job's parameters, time left
 * and reason. */
void job_add_detail(const json_t *job, struct text *text);
/* "1h20m left", from the "deadline" of a job or a card's holder; or "". */
struct label time_left_label(const json_t *object);

/* "2h3m", or "0s" if it has passed. */
struct label time_until_label(int64_t time_ms);

/* "estimated start in 2h3m", or the same of a running job's end; or "". */
struct label estimate_label(const json_t *job);
