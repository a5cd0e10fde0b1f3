#include "replay/job_trace.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "replay/csv.h"

/* Unix times are allowed, and so is a sum of many durations. */
#define TIME_MAX_S 1e11

enum { ID, SUBMITTED, DURATION, GPUS, USER, NAME, TIME_LIMIT };

static const struct csv_column columns[] = {
    [ID] = {"job_id", NULL, true},
    [SUBMITTED] = {"submission_time", NULL, true},
    [DURATION] = {"duration", NULL, true},
    [GPUS] = {"num_gpu", NULL, true},
    [USER] = {"user", NULL, false},
    [NAME] = {"name", NULL, false},
    [TIME_LIMIT] = {"time_limit", NULL, false},
};

static int read_time(const struct csv *csv, size_t column, double most_s, int64_t *time_ms,
                     struct error *err)
{
    const char *text = csv_text(csv, column);
    char *rest = NULL;
    double seconds = strtod(text, &rest);
    if (*rest || !(seconds >= 0 && seconds <= most_s) || (!*text && columns[column].required))
        return error_set(err, ERROR_INVALID,
                         "%s: '%.80s' is not a number of seconds from 0 to %.0f",
                         columns[column].name, text, most_s);
    *time_ms = llround(seconds * 1000);
    return 0;
}

static int number_user(struct job_trace *trace, const char *name, unsigned *number,
                       struct error *err)
{
    if (!map_get(&trace->users, name) && trace->users.count == JOB_TRACE_MAX_USERS)
        return error_set(err, ERROR_INVALID, "more than %d users", JOB_TRACE_MAX_USERS);
    if (!map_get(&trace->users, name))
        map_put(&trace->users, name,
                xmemdup(&(unsigned){(unsigned)trace->users.count}, sizeof *number));
    *number = *(unsigned *)map_get(&trace->users, name);
    return 0;
}

static int read_job(struct job_trace *trace, const struct csv *csv, int64_t most_gpus,
                    struct error *err)
{
    if (trace->count == JOB_TRACE_MAX_JOBS)
        return error_set(err, ERROR_INVALID, "more than %d jobs", JOB_TRACE_MAX_JOBS);
    const char *name = csv_text(csv, NAME);
    struct traced_job *job = ARRAY_PUSH(trace->jobs, trace->count);
    *job = (struct traced_job){xstrdup(csv_text(csv, ID)), *name ? xstrdup(name) : NULL,
                               .line = csv->line};
    int64_t gpus = 0, limit_ms = 0;
    if (!*job->id)
        return error_set(err, ERROR_INVALID, "the job has no job_id");
    if (read_time(csv, SUBMITTED, TIME_MAX_S, &job->submitted_ms, err) < 0 ||
        read_time(csv, DURATION, DURATION_MAX_S, &job->run_ms, err) < 0 ||
        read_time(csv, TIME_LIMIT, DURATION_MAX_S, &limit_ms, err) < 0 ||
        csv_integer(csv, GPUS, INT32_MAX, &gpus, err) < 0)
        return -1;
    if (gpus > most_gpus)
        return error_set(err, ERROR_INVALID,
                         "job %.80s needs %" PRId64 " GPUs, and the hosts have %" PRId64 " in all",
                         job->id, gpus, most_gpus);
    job->gpus = (int)gpus;
    job->time_limit_s = (limit_ms + 999) / 1000;
    return number_user(trace, csv_text(csv, USER), &job->user, err);
}

static int compare_jobs(const void *a, const void *b)
{
    const struct traced_job *first = a, *second = b;
    if (first->submitted_ms != second->submitted_ms)
        return first->submitted_ms < second->submitted_ms ? -1 : 1;
    return (first->line > second->line) - (first->line < second->line);
}

int job_trace_read(struct job_trace *trace, const char *path, int64_t most_gpus, struct error *err)
{
    AUTO_CSV struct csv csv = {0};
    if (csv_open(&csv, path, columns, ARRAY_LEN(columns), err) < 0)
        return -1;
    int more;
    while ((more = csv_next(&csv, err)) > 0) {
        if (read_job(trace, &csv, most_gpus, err) < 0)
            return csv_blame(&csv, err);
    }
    if (more < 0)
        return -1;
    if (!trace->count)
        return error_set(err, ERROR_INVALID, "%s has no jobs", path);
    qsort(trace->jobs, trace->count, sizeof *trace->jobs, compare_jobs);
    return 0;
}

void job_trace_clear(struct job_trace *trace)
{
    for (size_t i = 0; i < trace->count; i++) {
        free(trace->jobs[i].id);
        free(trace->jobs[i].name);
    }
    free(trace->jobs);
    map_clear(&trace->users, free);
    *trace = (struct job_trace){0};
}
