#include "replay/job_report.h"

#include <inttypes.h>
#include <math.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/table.h"
#include "base/units.h"
#include "replay/csv.h"
#include "replay/output.h"
#include "replay/svg.h"

#define LARGE_GPUS 8
#define HOUR_S 3600.0

/* Each is NAN if there is no such job. */
struct waits {
    double mean_s;
    double at_percentile_s[101]; /* by nearest rank */
};

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct waits waits_of(const struct job_trace *trace, const struct job_run *run,
                             int least_gpus)
{
    AUTO_FREE double *each_s = xcalloc(trace->count, sizeof *each_s);
    size_t count = 0;
    double sum_s = 0;
    for (size_t i = 0; i < trace->count; i++) {
        if (trace->jobs[i].gpus < least_gpus)
            continue;
        each_s[count] = (double)(run->jobs[i].started_ms - trace->jobs[i].submitted_ms) / 1000;
        sum_s += each_s[count++];
    }
    qsort(each_s, count, sizeof *each_s, compare_doubles);
    struct waits waits = {.mean_s = count ? sum_s / (double)count : (double)NAN};
    for (size_t i = 0; i < ARRAY_LEN(waits.at_percentile_s); i++)
        waits.at_percentile_s[i] = count ? each_s[MAX((i * count + 99) / 100, 1) - 1] : (double)NAN;
    return waits;
}

static void add_wait(struct table *table, double wait_s)
{
    table_add(table, "%s", isnan(wait_s) ? "-" : age_label(llround(wait_s)).text);
}

void job_report_table(const struct job_report *report, struct text *out)
{
    static const char *const heading[] = {"ORDER",   "MEAN WAIT",       "MEDIAN", "99TH",
                                          "LONGEST", "MEAN OF 8+ GPUS", "IDLE"};
    const struct job_trace *trace = report->trace;
    text_addf(out, "%zu job%s on %" PRId64 " host%s of %" PRId64 " GPU%s\n\n", trace->count,
              plural((int64_t)trace->count), report->hosts.count, plural(report->hosts.count),
              report->hosts.gpus_each, plural(report->hosts.gpus_each));
    struct table table = {.columns = ARRAY_LEN(heading)};
    table_add_all(&table, heading);
    for (const struct job_run *run = report->runs; run < report->runs + report->run_count; run++) {
        struct waits waits = waits_of(trace, run, 0);
        table_add(&table, "%s", replay_order_names[run->order]);
        add_wait(&table, waits.mean_s);
        add_wait(&table, waits.at_percentile_s[50]);
        add_wait(&table, waits.at_percentile_s[99]);
        add_wait(&table, waits.at_percentile_s[100]);
        add_wait(&table, waits_of(trace, run, LARGE_GPUS).mean_s);
        table_add(&table, "%.1f%%", run->idle_percent);
    }
    table_render(&table, SIZE_MAX, false, out);
    strings_clear(&table.cells);
}

static json_t *run_to_json(const struct job_report *report, const struct job_run *run)
{
    struct waits waits = waits_of(report->trace, run, 0);
    return json_pack("{ss sI sI sI so so so so so so so}", "order", replay_order_names[run->order],
                     "jobs", (json_int_t)run->count, "hosts", (json_int_t)report->hosts.count,
                     "gpus_per_host", (json_int_t)report->hosts.gpus_each, "mean_wait_s",
                     json_figure(waits.mean_s), "median_wait_s",
                     json_figure(waits.at_percentile_s[50]), "p99_wait_s",
                     json_figure(waits.at_percentile_s[99]), "max_wait_s",
                     json_figure(waits.at_percentile_s[100]), "large_mean_wait_s",
                     json_figure(waits_of(report->trace, run, LARGE_GPUS).mean_s), "idle_percent",
                     json_figure(run->idle_percent), "cpu_s", json_figure(run->cpu_s));
}

void job_report_json(const struct job_report *report, struct text *out)
{
    json_t *runs = json_array();
    for (size_t i = 0; i < report->run_count; i++)
        json_array_append_new(runs, run_to_json(report, &report->runs[i]));
    runs_add_json(runs, out);
}

void job_report_schedule(const struct job_report *report, struct text *out)
{
    text_add(out, "job_id,start_time,hosts\n");
    for (size_t i = 0; i < report->trace->count; i++) {
        const struct replayed_job *job = &report->runs->jobs[i];
        text_add_csv_cell(out, report->trace->jobs[i].id);
        text_addf(out, ",%s,%s\n", milli_label(job->started_ms).text, job->hosts);
    }
}

/* The longest waits would flatten the rest, so the curves end at the 99th percentile. */
static void add_panel(const struct job_report *report, struct panel panel, int least_gpus,
                      struct text *out)
{
    enum { POINTS = 100 };
    double hours[REPLAY_ORDER_COUNT][POINTS], high = 0;
    for (size_t run = 0; run < report->run_count; run++) {
        struct waits waits = waits_of(report->trace, &report->runs[run], least_gpus);
        for (size_t i = 0; i < POINTS; i++) {
            hours[run][i] = waits.at_percentile_s[i] / HOUR_S;
            high = fmax(high, hours[run][i]);
        }
    }
    panel.x_label = "Percentile of the jobs";
    panel.y_label = "Wait (hours)";
    panel.x = axis_over(0, POINTS);
    panel.y = axis_over(0, high);
    svg_add_axes(out, &panel);
    for (size_t run = report->run_count; run-- > 0;)
        svg_add_curve(out, &panel, report->runs[run].order, hours[run], 0, POINTS);
}

void job_report_plot(const struct job_report *report, const char *title, struct text *out)
{
    AUTO_FREE char *heading = xasprintf("%s on %" PRId64 " host%s, with mean waits", title,
                                        report->hosts.count, plural(report->hosts.count));
    svg_begin(out, heading);
    for (size_t i = 0; i < report->run_count; i++) {
        const struct job_run *run = &report->runs[i];
        AUTO_FREE char *key =
            xasprintf("%s %s", replay_order_names[run->order],
                      age_label(llround(waits_of(report->trace, run, 0).mean_s)).text);
        svg_add_key(out, i, run->order, key);
    }
    add_panel(report, (struct panel){.caption = "All jobs"}, 0, out);
    add_panel(report, (struct panel){"Jobs of 8 GPUs or more", .is_right = true}, LARGE_GPUS, out);
    svg_end(out);
}
