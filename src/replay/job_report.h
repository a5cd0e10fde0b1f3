/* job_report.h - how long a trace's jobs waited. Each function adds a whole document to `out`. */
#pragma once
#include "base/text.h"
#include "replay/job_replay.h"

struct job_report {
    const struct job_trace *trace;
    struct replay_hosts hosts;
    const struct job_run *runs;
    size_t run_count;
};

void job_report_table(const struct job_report *report, struct text *out);

/* One run's object, or for several {"runs": [...]}. */
void job_report_json(const struct job_report *report, struct text *out);

/* CSV of the first run: job_id,start_time,hosts. */
void job_report_schedule(const struct job_report *report, struct text *out);

/* SVG: the wait at each percentile, of all jobs and of large ones. */
void job_report_plot(const struct job_report *report, const char *title, struct text *out);
