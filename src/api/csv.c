#include "api/csv.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/output.h"
#include "base/units.h"

/* A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. */
void csv_add_text(struct text *line, const char *bytes)
{
    AUTO_TEXT struct text shown = {0};
    text_add_printable(&shown, bytes);
    const char *c = text_get(&shown), first = c[strspn(c, " ")];
    bool formula = first && strchr("=+-@", first), quoted = formula || strpbrk(c, "\",;");
    text_addf(line, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *c; c++)
        text_addf(line, *c == '"' ? "\"%c" : "%c", *c);
    text_add(line, quoted ? "\"" : "");
}

void csv_print_history_heading(void)
{
    puts("job_id,submission_time,duration,num_gpu,user,name,time_limit");
}

void csv_print_history_row(const json_t *job)
{
    int64_t started_ms = time_of(job, "started_at"), ended_ms = time_of(job, "ended_at");
    /* A job inside another had that one's cards. */
    if (started_ms == UNKNOWN || ended_ms == UNKNOWN || json_get_string(job, "inside", NULL))
        return;
    AUTO_TEXT struct text line = {0};
    text_addf(&line, "%s,%s,%s,%lld,", cell_of(job, "id").text,
              milli_label(time_of(job, "submitted_at")).text,
              milli_label(MAX(ended_ms - started_ms, 0)).text,
              (long long)json_get_integer(job, "gpu_count", 0));
    csv_add_text(&line, cell_of(job, "user").text);
    text_add(&line, ",");
    csv_add_text(&line, cell_of(job, "name").text);
    text_addf(&line, ",%s",
              json_get_integer(job, "time_limit_s", 0) ? cell_of(job, "time_limit_s").text : "");
    puts(text_get(&line));
}
