/* job_trace.h - a list of jobs with their times, such as `gpulot jobs --all --csv` writes. */
#pragma once
#include "base/error.h"
#include "base/map.h"

#define JOB_TRACE_MAX_JOBS 2000000
#define JOB_TRACE_MAX_USERS 10000

struct traced_job {
    char *id;
    char *name; /* or NULL */
    size_t line;
    unsigned user; /* its number in the trace */
    int gpus;
    int64_t submitted_ms, run_ms;
    int64_t time_limit_s; /* or 0 */
};

/* Zero is the empty trace. */
struct job_trace {
    struct traced_job *jobs; /* in order of submission, and ties as listed */
    size_t count;
    struct map users;
};

/* Errors name the file, the line and the cause. A job of more than `most_gpus` is one. */
MUST_USE int job_trace_read(struct job_trace *trace, const char *path, int64_t most_gpus,
                            struct error *err);
void job_trace_clear(struct job_trace *trace);
#define AUTO_JOB_TRACE AUTO(job_trace_clear)
