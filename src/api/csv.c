#include "api/csv.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/output.h"
#include "base/units.h"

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
    text_add_csv_cell(&line, cell_of(job, "user").text);
    text_add(&line, ",");
    text_add_csv_cell(&line, cell_of(job, "name").text);
    text_addf(&line, ",%s",
              json_get_integer(job, "time_limit_s", 0) ? cell_of(job, "time_limit_s").text : "");
    puts(text_get(&line));
}
